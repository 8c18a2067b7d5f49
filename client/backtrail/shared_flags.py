"""The flags that `backtrail serve` and `backtrail hub serve` share with `python -m backtrail_service`."""

import argparse


def count(text: str) -> int:
    """Read an argument as a whole number that fits in 31 bits."""
    if not text.strip().isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def add_serve_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--replace", action="store_true", help="take over from a daemon that already runs")
    parser.add_argument("--listen", default="", metavar="HOST:PORT", help="also take calls over TCP, with a token")
    _add_tls_and_metrics(parser)


def add_hub_options(parser: argparse.ArgumentParser, must_listen: bool = True) -> None:
    parser.add_argument("--listen", default="", required=must_listen, metavar="HOST:PORT", help="where to take calls")
    _add_tls_and_metrics(parser)
    parser.add_argument(
        "--push-rate", type=_rate, default=16, metavar="MIB", help="MiB a second that each machine may push (16)"
    )
    parser.add_argument("--json", action="store_true", help="print the address as JSON once it listens")


def _rate(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0.001 <= float(text) <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0.001 to 1000000")
    return float(text)


def _add_tls_and_metrics(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tls-cert", default="", metavar="FILE", help="a PEM certificate; needed beyond loopback")
    parser.add_argument("--tls-key", default="", metavar="FILE", help="its key")
    parser.add_argument(
        "--tls-client-ca", default="", metavar="FILE", help="require client certificates signed by this"
    )
    parser.add_argument("--metrics", type=count, metavar="PORT", help="serve Prometheus metrics on loopback")
