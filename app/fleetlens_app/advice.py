"""The engine's advice names its options. The page has controls for them, and names those."""

import re

_CONTROLS = {
    "zone": "Time zone",
    "columns": "Columns are",
    "date_order": "Date order",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "separator": "Separator",
    "step": "Step",
}
_CHOICES = {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first", ".": "Point", ",": "Comma"}
_CHOICES |= {"hosts": "Hosts", "metrics": "Metrics"}
_ADVICE = re.compile(rf"\b([Ss]et) ({'|'.join(_CONTROLS)})\b((?: (?:to|or) '[^']+')*)")


def with_controls(message: str) -> str:
    """Such as "set “Date order” to “Day first”" for "set date_order to 'dmy'"."""

    def control(advice: re.Match[str]) -> str:
        choices = re.sub(r"'([^']+)'", lambda each: f"“{_CHOICES.get(each[1], each[1])}”", advice[3])
        return f"{advice[1]} “{_CONTROLS[advice[2]]}”{choices}"

    return (
        _ADVICE.sub(control, message)
        .replace(" in roles", "")
        .replace("correct roles", "correct the columns' roles")
    )
