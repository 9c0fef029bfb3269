"""Events in plain words. ``moves`` maps metrics to signed sizes, the most telling first."""

from itertools import product

from fleetlens.text.lists import listing

_MOST_NAMED = 4
SILENT = "the host sent nothing"

Pair = tuple[str, str]


def stopped_following(metric: str, partners: list[str], move: float) -> str:
    how = f"{'rose' if move > 0 else 'fell'} and " if move else ""
    return f"{metric} {how}stopped following {_named(partners)}"


def out_of_range(moves: dict[str, float]) -> str:
    return _both_ways(moves, "rose far above {its} usual range", "fell far below {its} usual range")


def off_cycle(moves: dict[str, float], by_clock: bool) -> str:
    return (
        _both_ways(moves, "ran high", "ran low")
        + f" for {'the time of day' if by_clock else 'this point in the cycle'}"
    )


def jumped(moves: dict[str, float]) -> str:
    return _both_ways(moves, "jumped", "dipped")


def froze(metrics: list[str]) -> str:
    return f"{_named(metrics)} froze at one value"


def moved_oddly(metrics: list[str]) -> str:
    return f"{_named(metrics)} moved in an unusual way"


def other_regime(
    kind: str,
    moves: dict[str, float],
    lost: list[Pair],
    gained: list[Pair],
    wider: list[str],
    suspects: list[str],
) -> str:
    """What sets a new or rare regime apart. ``suspects`` are named if nothing else is."""
    changes = [part for part in (_both_ways(moves, "rose", "fell"), _rewiring(lost, gained)) if part]
    if not changes:
        changes = [f"{_named(wider)} varied more than usual" if wider else moved_oddly(suspects)]
    return f"a {kind} {'began' if kind == 'new regime' else 'came and went'}: {', and '.join(changes)}"


def _named(metrics: list[str]) -> str:
    return listing(metrics, _MOST_NAMED, prose=True)


def _rewiring(lost: list[Pair], gained: list[Pair]) -> str:
    for old, new in product(lost, gained):
        if set(old) == set(new):
            return f"the link between {old[0]} and {old[1]} reversed"
        if shared := set(old) & set(new):
            metric = shared.pop()
            return f"{metric} now follows {new[new[0] == metric]}, not {old[old[0] == metric]}"
    if lost:
        return stopped_following(lost[0][0], [lost[0][1]], 0)
    return f"{gained[0][0]} now follows {gained[0][1]}" if gained else ""


def _both_ways(moves: dict[str, float], up: str, down: str) -> str:
    risen = [metric for metric, move in moves.items() if move > 0]
    fallen = [metric for metric, move in moves.items() if move <= 0]
    ways = (risen, up), (fallen, down)
    return " while ".join(
        f"{_named(metrics)} {verb.format(its='its' if len(metrics) == 1 else 'their')}"
        for metrics, verb in (ways if risen[:1] == list(moves)[:1] else ways[::-1])
        if metrics
    )
