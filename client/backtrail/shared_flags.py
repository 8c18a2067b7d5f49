"""The flags that `backtrail serve` and `python -m backtrail_service` both take."""

import argparse


def count(text: str) -> int:
    """Read an argument as a whole number that fits in 31 bits."""
    if not text.strip().isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def add_serve_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--replace", action="store_true", help="take over from a daemon that already runs")
    parser.add_argument("--listen", default="", metavar="HOST:PORT", help="also take calls over TCP, with a token")
    parser.add_argument("--tls-cert", default="", metavar="FILE", help="a PEM certificate; needed beyond loopback")
    parser.add_argument("--tls-key", default="", metavar="FILE", help="its key")
    parser.add_argument(
        "--tls-client-ca", default="", metavar="FILE", help="require client certificates signed by this"
    )
    parser.add_argument("--metrics", type=count, metavar="PORT", help="serve Prometheus metrics on loopback")
