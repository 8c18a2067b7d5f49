"""`backtrail web`."""

import gc
import json
from argparse import ArgumentTypeError, Namespace

from backtrail.cli.arguments import Parser, add_connection, add_hub, add_json
from backtrail.cli.connection import connection_options
from backtrail.cli.output.terminal import remark

_HIGHEST_PORT = 65535


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--port", type=_port, help="listen on this port of 127.0.0.1; 0 for any that is free")
    parser.flag("--no-open", "print the link, and start no browser")
    add_json(parser)
    add_hub(parser)
    add_connection(parser)


def run(arguments: Namespace) -> bool:
    import asyncio

    from backtrail.web.server import open_in_browser, serve

    def show_first(url: str) -> None:
        if arguments.json:
            print(json.dumps({"url": url}), flush=True)
        else:
            print(url, flush=True)
            remark("This link opens once. Press Ctrl-C to stop.")
        if not arguments.no_open:
            open_in_browser(url)

    def show_next(url: str) -> None:
        remark(f"A browser is signed in. For another one: {url}")

    gc.enable()
    asyncio.run(serve(connection_options(arguments), arguments.port, show_first, show_next))
    return True


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > _HIGHEST_PORT:
        raise ArgumentTypeError(f"{text!r} is no port; give a number from 0 to {_HIGHEST_PORT}")
    return int(text)
