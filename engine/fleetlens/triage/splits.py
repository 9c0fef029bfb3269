"""How well one value or range of an attribute splits the selected hosts from the rest."""

import numpy as np

from fleetlens.compute import kernel


@kernel
def entropy(selected: float, others: float) -> float:
    """The nats needed to say which of ``selected + others`` hosts are the selected ones."""
    if selected <= 0 or others <= 0:
        return 0.0
    return selected * np.log1p(others / selected) + others * np.log1p(selected / others)


@kernel
def gain(matched: float, fine: float, n_selected: float, n_others: float) -> float:
    """The nats that a condition saves (half its G statistic); 0 unless it favours the selected hosts."""
    if matched * n_others <= fine * n_selected:
        return 0.0
    outside = entropy(n_selected - matched, n_others - fine)
    return entropy(n_selected, n_others) - entropy(matched, fine) - outside


@kernel
def best_splits(
    codes: np.ndarray,
    n_values: np.ndarray,
    ranged: np.ndarray,
    selected: np.ndarray,
    others: np.ndarray,
    weights: tuple[float, float],
    totals: tuple[float, float],
    found: np.ndarray,
) -> None:
    """Each attribute's best splits of the rows ``selected`` and ``others``, which stand for ``weights`` each.

    ``codes`` is (attributes, hosts), and ``totals`` counts both sides of the population. ``found``,
    (attributes, splits, 3), takes gain, first code and last code: the best range, then the best values.
    """
    for attribute in range(len(codes)):
        inside = _count(codes[attribute], selected, n_values[attribute] + 1)
        outside = _count(codes[attribute], others, n_values[attribute] + 1)
        best = found[attribute]
        if ranged[attribute]:
            _best_range(inside, outside, weights, totals, best[0])
        for code in range(len(inside)):
            if inside[code] > 1:
                saved = gain(inside[code] * weights[0], outside[code] * weights[1], totals[0], totals[1])
                worst = 1
                for place in range(2, len(best)):
                    worst = place if best[place, 0] < best[worst, 0] else worst
                if saved > best[worst, 0]:
                    best[worst, 0], best[worst, 1], best[worst, 2] = saved, code, code


@kernel
def _count(codes: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int32)
    for row in rows:
        counts[codes[row]] += 1
    return counts


@kernel
def _best_range(
    inside: np.ndarray,
    outside: np.ndarray,
    weights: tuple[float, float],
    totals: tuple[float, float],
    best: np.ndarray,
) -> None:
    """Gain is convex in the two counts, so the best range has the largest ``matched - price * fine`` at
    some price. Kadane's scan finds that range for each of a ladder of prices.
    """
    held = np.zeros(len(inside), np.int32)  # the codes that selected hosts hold: a range ends at one
    below = np.zeros(len(inside), np.int32)  # the other hosts with a lower code
    n_held, passed = 0, 0
    for code in range(len(inside) - 1):
        if inside[code]:
            held[n_held], below[n_held] = code, passed
            n_held += 1
        passed += outside[code]
    price = 0.25 * totals[0] / totals[1]
    while n_held and price < 8 * max(1.0, totals[0] / totals[1]):
        first, matched, top = 0, 0.0, -np.inf
        low, high, top_matched, top_fine = 0, 0, 0.0, 0.0
        for last in range(n_held):
            if matched <= price * (below[last] - below[first]) * weights[1]:
                first, matched = last, 0.0
            matched += inside[held[last]] * weights[0]
            fine = (below[last] + outside[held[last]] - below[first]) * weights[1]
            if matched - price * fine > top:
                top, top_matched, top_fine = matched - price * fine, matched, fine
                low, high = held[first], held[last]
        saved = gain(top_matched, top_fine, totals[0], totals[1])
        if saved > best[0]:
            best[0], best[1], best[2] = saved, low, high
        price *= 1.6
