"""The `fleetlens` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import suppress

from fleetlens import progress
from fleetlens_app.cli.arguments import allowed_of, build_parser
from fleetlens_app.importing import import_for_good

_CLEAR_LINE = "\r\x1b[K"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    parsed = parser.parse_args(arguments)
    if parsed.command != "serve" and not (parsed.files or parsed.demo or parsed.prometheus):
        parser.error("name a file, a --prometheus server, or a synthetic fleet with --demo")
    try:
        if parsed.command != "serve":
            return _print_result(parsed)
        _serve(parsed)
    except (ValueError, OSError) as error:
        print("fleetlens:", _sentence(error), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _sentence(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"Cannot open {error.filename}: {error.strerror}."
    return str(error)


def _serve(parsed: argparse.Namespace) -> None:
    from fleetlens_app.server.serving import serve

    options = {name: getattr(parsed, name) for name in ("port", "show", "address", "basic_auth")}
    serve(allowed_of(parsed), origins=parsed.allow_websocket_origin, **options)


def _print_result(parsed: argparse.Namespace) -> int:
    command = import_for_good(f"fleetlens_app.cli.commands.{parsed.command}")
    try:
        with progress.watch(_show_progress):
            result = command.run(parsed)
    finally:
        _show_progress("", 0)
    with suppress(BrokenPipeError):  # as under `| head`
        print(json.dumps(result.data, allow_nan=False) if parsed.json else result.text, flush=True)
    return result.status


def _show_progress(stage: str | None, fraction: float) -> None:
    if stage is not None and sys.stderr.isatty():
        print(
            _CLEAR_LINE + stage + (f" {fraction:.0%}" if fraction else ""),
            end="",
            file=sys.stderr,
            flush=True,
        )
