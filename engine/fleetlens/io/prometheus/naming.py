"""A short name for what a PromQL expression measures."""

import re
from os.path import commonprefix

_NAMED = re.compile(r"(\w[\w .-]*?)\s*=(?![=~])(.+)", re.DOTALL)  # no expression starts so
_TEXT = r""" "(?:[^"\\]|\\.)*" | '[^']*' | `[^`]*` | \#.* """
_DETAILS = re.compile(
    r"\[[^\]]*\] | \{[^}]*\} | \b(?:by|without|on|ignoring|group_\w+)\s*\([^)]*\) | \boffset\s+\S+",
    re.VERBOSE,
)
_METRIC = re.compile(r"(?<![\w:.])(?!(?:and|or|unless|bool|group_\w+)\b)[A-Za-z_:][\w:]*+(?!\s*\()")
_SUFFIX = re.compile(r"(_seconds|_bytes)?(_total|_bucket)?$")


def split_name(text: str) -> tuple[str, str]:
    """The name and the expression of "busy = 1 - idle". With no name given, one is made up."""
    if named := _NAMED.fullmatch(text):
        return named[1], named[2].strip()
    return _short_name(text), text


def _short_name(expression: str) -> str:
    """The metrics' family, and a word for what was done that would make "it rose" untrue of that family."""
    skeleton = _DETAILS.sub(" ", re.sub(_TEXT, "", expression, flags=re.VERBOSE))
    names = list(dict.fromkeys(_METRIC.findall(skeleton)))
    family = "_".join(commonprefix([_SUFFIX.sub("", name).split("_") for name in names]))  # noqa: RUF071
    if quantile := re.search(r"quantile\w*\s*\(\s*(0?\.\d+)", skeleton):
        done = f"p{100 * float(quantile[1]):g}"
    elif "-" in skeleton:
        spare = re.search(r"(?i)-.*(idle|free|avail)", expression)
        family, done = (
            (re.sub(r"(?i)_[^_]*(idle|free|avail).*", "", family), "used") if spare else (family, "net")
        )
    elif re.search(r"/[\s(]*[A-Za-z_]", skeleton):
        done = "mean" if names == [f"{family}_sum", f"{family}_count"] else "ratio"
    else:
        done = next(
            iter(re.findall(r"(?:\b|i)(rate|increase|delta|deriv|changes|count|absent)\b", skeleton)), ""
        )
    return f"{family or next(iter(names), 'value')} {done}".strip()
