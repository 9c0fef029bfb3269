"""What people call the columns of their metrics, and how they write the cells."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from fleetlens.io.parsing.units import is_unit, split_unit

Kind = Literal["empty", "number", "date", "text", "flag", "other"]


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TIME = _words(
    "timestamp time datetime date_time time_stamp ts date t epoch unixtime unix_time step time_step tick "
    "elapsed zeit zeitstempel datum uhrzeit fecha hora heure horodatage czas "
    "время дата 日時 時刻 時間 时间 시간"
)
# From the surest to the least sure.
POD = _words("pod pod_name k8s_pod_name kubernetes_pod_name exported_pod")
MACHINE = (
    _words(
        "host hostname host_name host_id fqdn instance instance_id node nodename node_name node_id server "
        "server_name server_id machine machine_id computer vm vm_id vm_name"
    )
    + POD
)
SURE_HOST = MACHINE + _words("container device device_id sensor sensor_id series series_id")
HOST = (*SURE_HOST, "name", "id")
_MEMBERS = ("GPU", "container", "pod", "service", "sensor", "device")  # from the finest
METRIC = _words(
    "metric metric_name metricname measurement measure field variable counter counter_name kpi item"
)
VALUE = _words("value values val metric_value counter_value reading wert valeur valor")
UNIT = _words("unit units einheit")
ANNOTATION = _words("label labels class anomaly is_anomaly ground_truth")
ROW_NUMBER = _words("index unnamed_0 row id")
TOTAL = _words("total totals grand_total sum summe gesamt average avg mean")
# What exporters add about the sampling and the query, and the parts of a time that is also given whole.
BOOKKEEPING = _words("interval span table ns num sample_count")
SPLUNK_EXTRAS = _words("_span _spandays NULL OTHER")
CALENDAR = _words("year month day hour minute second")
VERSION = _words("version build release revision commit firmware kernel image")
# A column whose name ends in one of these holds names, even if they are written in digits.
ATTRIBUTE = VERSION + _words(
    "rack zone az region cluster dc datacenter site shard pool group tier port ip id model generation os "
    "job team owner env code slot cores cpus vcpus sockets serial"
)
STEP_PREFIX = ("", *_words("t ts time step tick s sec m min minute h hour d day w week month v x col"))

_ROLE_NAMES = frozenset(TIME + HOST + METRIC + VALUE + BOOKKEEPING)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MEASURED = re.compile(
    r"(?<![a-z])(cpu|mem|ram|swap|disk|net|io|iops|rx|tx|load|util|usage|latency|p\d\d|req|requests?|qps|rps|"
    r"errors?|err|throughput|queue|temp|humidity|pressure|light|co2|power|voltage|current|fan|flow|speed|"
    r"vibration|bytes|pct|percent|idle|iowait|used|free|reads?|writes?|heap|gc|threads|connections|"
    r"(?:short|mid|long)term)"
    r"(?:ory|work|erature|i[sz]ation)?(?![a-z])"
)

MISSING = frozenset(
    (
        "",
        "no data",
        *_words("nan na n/a null none nil undefined - -- – — ? . \\n <na>"),
        *_words("inf +inf -inf infinity +infinity -infinity ∞ -∞"),
        *_words("#n/a #nv #div/0! #value! #wert! #ref! #num! #name? #null! #zahl!"),
    )
)

# These patterns suit both Python and Arrow.
NUMBER = (
    r"^(?P<sign>[-+−]?)(?P<currency>[$€£]?)(?P<digits>\d+(?:[ '’]\d{3})*(?:[.,]\d+)*[.]?|[.,]\d+)"
    r"(?P<exponent>(?:[eE][-+]?\d+)?) ?(?P<suffix>(?:[^\d\s.,:+-][^\d]*)?)$"
)
BOOKED_NEGATIVE = r"^\(([\d.,]+)\)$|^([\d.,]+)-$"  # (1.5) and 1.5-, from accounting formats
DOT_DECIMAL = r"^(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?$"
COMMA_DECIMAL = r"^(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])$",
    r"\d{4}年\d\d?月\d\d?日",
    r"\d{8}(?:T\d{4,6}Z?| \d\d?:[\d:.]+)",
    r"\d\d?[-/]\d\d?[-/](?:\d{4}|\d\d)",
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d",
    rf"\d\d?\.?[- /]?{_MONTH}[- /,]*(?:\d{{4}}|\d\d)",
    rf"{_MONTH} +\d\d?(?:st|nd|rd|th)?,? (?:[\d:]+ (?:[a-z]+ )?)?\d{{4}}",
)
DATE = rf"(?i)^(?:[a-z]{{3,9}},? )?(?:{'|'.join(_DATES)})(?:$|[ T,_+@])"
TIME_OF_DAY = r"(?i)^\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?$"

_number, _digits = re.compile(NUMBER), re.compile(f"{DOT_DECIMAL}|{COMMA_DECIMAL}")
_booked = re.compile(BOOKED_NEGATIVE)
_date = re.compile(f"{DATE}|{TIME_OF_DAY.removeprefix('(?i)')}")


def key(name: str) -> str:
    """A column's name without its case, punctuation and bracketed remarks: "Time (UTC)" is "time"."""
    if name.isalnum() and name.islower():
        return name
    bare = re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*[)\]]\s*$", "", name)).strip("_")
    # ServerId names a host, but InvalidId may be an error that is counted.
    spaced = _HUMP.sub("_", bare).casefold()
    return spaced if spaced in _ROLE_NAMES else bare.casefold()


def names_time(key: str) -> bool:
    """Whether a column with this `key` is plainly the time."""
    return re.sub(r"_(utc|local|unix|epoch|s|sec|seconds|ms|us|ns)$", "", key) in TIME


def measured(name: str) -> frozenset[str]:
    """The words in a name that say what was measured."""
    return frozenset(_MEASURED.findall(_HUMP.sub(" ", split_unit(name)[0]).casefold()))


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    """What one cell of text looks like."""
    cell = unicodedata.normalize("NFKC", cell).strip()
    if cell.casefold() in MISSING:
        return "empty"
    if _date.match(cell):
        return "date"
    cell = _booked.sub(r"-\1\2", cell)
    if (number := _number.match(cell)) and _digits.match(re.sub("[ '’]", "", number["digits"])):
        suffix = number["suffix"]
        # "12 widgets" is a number, but "8xlarge" is a name.
        if not suffix or is_unit(suffix) or cell.endswith(f" {suffix}"):
            return "number"
    return "flag" if cell.casefold() in ("true", "false") else "text"


def member(labels: Iterable[str]) -> str:
    """What one host is, by the columns or labels that name it. Servers, nodes and VMs are all hosts."""
    said = {word for label in labels for word in key(label).split("_")}
    return next((noun for noun in _MEMBERS if noun.lower() in said), "host")
