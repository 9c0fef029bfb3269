"""What a load understood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Receipt:
    sources: tuple[str, ...] = ()
    zone: str = "UTC"
    notes: tuple[str, ...] = ()
