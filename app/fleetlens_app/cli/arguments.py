"""The command line's arguments. Nothing slow is imported here, so that `--help` is instant."""

import argparse
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn, cast

from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.source import DEMO_TITLES, Query, Source

_READ_OPTIONS: dict[str, dict[str, Any]] = {
    "inventory": {"type": Path, "metavar": "FILE", "help": "a table of attributes with a row for each host"},
    "columns": {"choices": ["hosts", "metrics"], "help": "what the columns beside a time column are"},
    "zone": {"help": "the time zone of times that give none, such as Europe/Berlin"},
    "date_order": {"choices": ["dmy", "mdy", "ymd"], "help": "the order of day, month and year in 03/04/26"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "the decimal mark, . or ,"},
    "step": {"help": "the step of the grid, such as 60 or 5min"},
    "separator": {
        "type": lambda text: text.replace(r"\t", "\t"),
        "help": r"the character between the cells of text files; \t is a tab",
    },
    "encoding": {"help": "the encoding of text files"},
    "counters": {"nargs": "*", "metavar": "METRIC", "help": "exactly the metrics to turn into rates"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fleetlens", description="Which machines are odd, what they share, and what changed."
    )
    parser.add_argument("--version", action="version", version=version("fleetlens"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, prints: bool = True) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        _add_source(subparser)
        if prints:
            subparser.add_argument("--json", action="store_true", help="print JSON in place of a table")
        return subparser

    serve = command("serve", "open the dashboard", prints=False)
    _add_allowed(serve)
    serve.add_argument("--port", type=_port, default=5006, help="default: %(default)s")
    serve.add_argument("--address", help="where to listen; anywhere but loopback, the default, needs a login")
    serve.add_argument("--basic-auth", metavar="FILE", help="a JSON file of user names and passwords")
    serve.add_argument(
        "--allow-websocket-origin",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="a name that visitors use",
    )
    serve.add_argument("--show", action="store_true", help="open it in a browser")

    command("inspect", "say what was read, and how")

    triage = command("triage", "say what changed, most pressing first")
    _add_alert(triage)
    triage.add_argument(
        "--between", nargs=2, metavar=("FROM", "TO"), help="list only what began in this stretch"
    )
    triage.add_argument(
        "--sensitivity", type=float, default=1.0, help="0.25 to 4: higher lists fainter changes; default: 1"
    )
    triage.add_argument(
        "--exit-code",
        action="store_true",
        help="exit with status 3 if there is a finding, or else 4 if data is missing",
    )

    cluster = command("cluster", "list the findings, and group the hosts")
    cluster.add_argument(
        "--metric", action="append", help="repeat it for several at once; default: the first"
    )
    cluster.add_argument(
        "--compare", choices=["level", "shape", "change"], default="level", help="default: level"
    )
    cluster.add_argument("--detail", type=int, default=0, help="-3 (coarser) to 3 (finer); default: 0")
    cluster.add_argument(
        "--radii", type=_radii, default="auto", help="auto, kdis (the paper's), or numbers such as 1.5,4"
    )

    cluster.add_argument(
        "--between",
        nargs=2,
        metavar=("FROM", "TO"),
        help="group by this stretch, and list only what began in it",
    )
    cluster.add_argument(
        "--labels", type=Path, metavar="FILE", help="write each host's group to a new .csv or .parquet"
    )
    _add_scheduler(cluster, "group a folder of Parquet files on a Dask cluster; lists no findings")

    report = command("report", "write one offline HTML file")
    report.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("fleetlens-report.html"),
        metavar="FILE",
        help="default: %(default)s",
    )
    report.add_argument("--title", default="", help="default: the files' names")

    segment = command("segment", "find the regimes and anomalies of one host, or of each")
    hosts = segment.add_mutually_exclusive_group()
    hosts.add_argument("--host", help="not needed for a table of one machine's metrics")
    hosts.add_argument("--all-hosts", action="store_true", help="segment every host, each on its own")
    _add_scheduler(segment, "with --all-hosts, spread them over a Dask cluster")
    segment.add_argument("--regimes", type=_auto_or(int), default="auto", metavar="K", help="how many")
    segment.add_argument(
        "--window", type=_auto_or(int), default="auto", help="steps that a regime's graph spans"
    )
    segment.add_argument(
        "--pin", action="append", default=[], metavar="METRIC", help="model it, however many there are"
    )
    segment.add_argument("--sparsity", type=_auto_or(float), default="auto", help="λ: higher for fewer edges")
    segment.add_argument(
        "--switch-penalty", type=_auto_or(float), default="auto", help="β: higher for fewer switches"
    )
    segment.add_argument(
        "--normal",
        nargs=2,
        metavar=("FROM", "TO"),
        help="times or steps of a stretch to judge the rest against",
    )
    return parser


def parse_allowed(arguments: Sequence[str]) -> AllowedSources:
    """What `panel serve app --args …` offers."""
    parser = _Parser(prog="panel serve app --args")
    _add_source(parser)
    _add_allowed(parser)
    return allowed_of(parser.parse_args(arguments))


def allowed_of(parsed: argparse.Namespace) -> AllowedSources:
    if parsed.data_folder and not parsed.data_folder.is_dir():
        raise ValueError(f"There is no folder {parsed.data_folder}.")
    users = parsed.allow_user or os.getenv("FLEETLENS_ALLOWED_USERS", "").replace(",", " ").split()
    return AllowedSources(source_of(parsed), parsed.prometheus, parsed.data_folder, tuple(users))


def source_of(parsed: argparse.Namespace) -> Source:
    options = {name: getattr(parsed, name) for name in _READ_OPTIONS} | {"roles": dict(parsed.role) or None}
    given = {name: value for name, value in options.items() if value is not None}
    if (parsed.query or parsed.match or parsed.signal) and (parsed.files or not parsed.prometheus):
        raise ValueError("A query or a match needs --prometheus, and takes no files but an --inventory.")
    if parsed.demo and (parsed.files or parsed.query or given):
        raise ValueError("A --demo takes no files, query or reading options.")
    query = Query(
        parsed.prometheus, tuple(parsed.query), parsed.last, parsed.end, parsed.match, tuple(parsed.signal)
    )
    asks = parsed.prometheus and not (parsed.files or parsed.demo)
    return Source(
        tuple(parsed.files),
        cast(Any, given),
        query if asks else None,
        parsed.demo or Source.demo,
        getattr(parsed, "at", None),
    )


def _add_alert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at", metavar="TIME", help="an alert's time, such as 14:05; findings near it come first"
    )


def _add_allowed(parser: argparse.ArgumentParser) -> None:
    _add_alert(parser)
    parser.add_argument(
        "--data-folder", type=Path, metavar="FOLDER", help="let visitors open the files in it"
    )
    parser.add_argument(
        "--allow-user", action="append", metavar="NAME", help="with OAuth, a user or an @domain to admit"
    )


def _add_scheduler(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help=summary)


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="several files make one fleet")
    live = parser.add_argument_group("Prometheus", "Secrets come from FLEETLENS_PROMETHEUS_* variables.")
    live.add_argument("--prometheus", metavar="URL", help="the server, with any path prefix")
    live.add_argument(
        "--query",
        action="append",
        default=[],
        metavar="PROMQL",
        help="in place of the signals that are found; repeat for more",
    )
    live.add_argument(
        "--match", default="", metavar="MATCHERS", help='narrows every signal, as namespace="shop" does'
    )
    live.add_argument(
        "--signal", action="append", default=[], metavar="METRIC", help="read this as well; repeat for more"
    )
    live.add_argument("--last", default=Query.last, metavar="RANGE", help="default: %(default)s")
    live.add_argument("--end", metavar="TIME", help="ISO 8601; default: now")
    reading = parser.add_argument_group("reading")
    reading.add_argument("--demo", choices=list(DEMO_TITLES), help="a synthetic fleet, in place of files")
    for name, settings in _READ_OPTIONS.items():
        reading.add_argument("--" + name.replace("_", "-"), **settings)
    reading.add_argument(
        "--role",
        type=lambda text: text.rpartition("=")[::2],
        action="append",
        default=[],
        metavar="COLUMN=ROLE",
        help="time, host, metric, value, attribute or ignore",
    )


def _auto_or(kind: type) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        return text if text == "auto" else kind(text)

    return number


def _radii(text: str) -> str | tuple[float, ...]:
    try:
        return text if text in ("auto", "kdis") else tuple(map(float, text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"give auto, kdis or numbers such as 1.5,4, not {text!r}") from None


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"give a number up to 65535, not {text!r}")
    return int(text)
