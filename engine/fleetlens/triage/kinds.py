"""The kinds of change, and the shapes that they take."""

from typing import Literal

type Kind = Literal["rose", "fell", "noisy", "steady", "flat", "silent", "gap", "absent", "apart"]
# "newcomers" are short-lived hosts that each run apart. The last three differ throughout.
type Shape = Literal["step", "ramp", "sawtooth", "rollout", "newcomers", "level", "profile", "strays"]
