"""Where a series' level jumps: peaks in the contrast between the means of two adjacent windows.

Spikes and the slow curve are taken out first. A peak's score is its contrast over the series' usual one.
"""

import numpy as np

from fleetlens.compute import kernel

SHORTEST = 3  # steps; anything briefer is a spike
LEAST_PAST = 6
FAINTEST = 3.0  # Lower scores are not kept.
# The layers of a profile. All but the first four have values at peaks only.
RAW, SMOOTH, LEVEL, NARROW, SCORE, SIZE, WIDTH = range(7)
_WORTH_A_LOOK = 4.0
_CLEAR = 12.0
_SHARP = 6.0  # times the noise
_NEAR = 32  # steps


@kernel
def find_peaks(
    series: np.ndarray, floors: np.ndarray, block: int, straight: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows with a peak; for each, the number of known values, their steps, and their profile.

    A profile's layers are the values, those without spikes, those without the slow curve too, their
    narrowest contrast, and the peaks' scores, sizes and widths.
    """
    n_steps, n_found = series.shape[1], 0
    rows, counts = np.empty(len(series), np.int64), np.empty(len(series), np.int64)
    all_steps, profiles = np.empty((len(series), n_steps + 1), np.int64), np.empty((len(series), 7, n_steps))
    work = np.empty((5, n_steps + 1))
    for row in range(len(series)):
        profile, steps, count = profiles[n_found], all_steps[n_found], 0
        for step in range(n_steps):
            profile[RAW, count], steps[count] = series[row, step], step
            count += np.isfinite(series[row, step])
        if count < LEAST_PAST + SHORTEST:
            continue
        steps[count] = n_steps
        raw, smooth, level = profile[RAW][:count], profile[SMOOTH][:count], profile[LEVEL][:count]
        scores, sizes, widths = profile[SCORE][:count], profile[SIZE][:count], profile[WIDTH][:count]
        calm, noise = work[0][:count], _noise(raw)
        _despike(raw, smooth)
        _without_sharp_edges(smooth, _SHARP * noise, calm)
        slope = _detrend(calm, steps, straight, level)
        for index in range(count):
            level[index], calm[index] = smooth[index] - level[index], calm[index] - level[index]
        highest = _score(
            level, calm, noise, floors[row], slope, block, 3 * straight, work[1:], scores, sizes, widths
        )
        if highest > _WORTH_A_LOOK:
            _keep_peaks(raw, level, profile[NARROW][:count], scores, sizes, widths)
            rows[n_found], counts[n_found], n_found = row, count, n_found + 1
    return rows[:n_found], counts[:n_found], all_steps[:n_found], profiles[:n_found]


@kernel
def _despike(raw: np.ndarray, smooth: np.ndarray) -> None:
    """A running median of three."""
    for index in range(len(raw) - 2):
        a, b, c = raw[index], raw[index + 1], raw[index + 2]
        smooth[index + 1] = max(min(a, b), min(max(a, b), c))
    smooth[0], smooth[-1] = smooth[1], smooth[-2]


@kernel
def _noise(raw: np.ndarray) -> float:
    """The deviation of white noise that moves as far from step to step.

    Spikes count, but the three largest moves only as far as the fourth: they may be the edges in question.
    """
    total = first = second = third = fourth = 0.0
    for index in range(len(raw) - 1):
        move = abs(raw[index + 1] - raw[index])
        total += move
        if move > fourth:
            fourth, third = min(third, move), max(third, min(second, move))
            second, first = max(second, min(first, move)), max(first, move)
    return 0.886 * (total + 3 * fourth - first - second - third) / (len(raw) - 1)


@kernel
def _without_sharp_edges(smooth: np.ndarray, limit: float, calm: np.ndarray) -> None:
    """What is usual is judged without them, since they are compared one by one."""
    sharp, now, last, before = 0.0, smooth[2], smooth[1], smooth[0]
    calm[0], calm[1], ahead, rest = before, last, smooth[3:], calm[2:]
    for index in range(len(rest)):
        following = ahead[index] if index < len(ahead) else now
        if abs(now - before) > limit or abs(following - last) > limit:
            sharp += now - last
        rest[index], now, last, before = now - sharp, following, now, last


@kernel
def _detrend(smooth: np.ndarray, steps: np.ndarray, block: int, curve: np.ndarray) -> float:
    """Fill ``curve``, whose slope is the running median of five blocks' slopes, and return its usual slope.

    An edge tilts two blocks at most, so it leaves no trace.
    """
    n_blocks = len(smooth) // block
    if n_blocks < 6:
        curve[:] = 0.0
        return 0.0
    slopes, last_mean, last_time = np.empty(n_blocks), 0.0, 0.0
    for number in range(n_blocks):
        part = slice(number * block, (number + 1) * block)
        mean, time = smooth[part].sum(), float(steps[part].sum())
        slopes[number] = (mean - last_mean) / (time - last_time)
        last_mean, last_time = mean, time
    height = total = 0.0
    start = 0
    for number in range(1, n_blocks):
        first = min(max(number - 2, 1), n_blocks - 5)
        a = slopes[first]
        b = slopes[first + 1]
        c = slopes[first + 2]
        d = slopes[first + 3]
        e = slopes[first + 4]
        low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
        slope = max(min(low, high), min(max(low, high), e))
        total += abs(slope)
        stop = len(smooth) if number == n_blocks - 1 else number * block + block // 2
        origin, times, heights = steps[max(start - 1, 0)], steps[start:stop], curve[start:stop]
        for index in range(len(times)):
            heights[index] = height + slope * (times[index] - origin)
        height, start = heights[-1], stop
    return total / (n_blocks - 1)


@kernel
def _usual_size(values: np.ndarray) -> float:
    """The deviation of values around zero, from those that are not far out."""
    limit = np.inf
    for _ in range(5):
        total, count = 0.0, 0
        for index in range(len(values)):
            ordinary = abs(values[index]) <= limit
            total += abs(values[index]) if ordinary else 0.0
            count += ordinary
        limit, last = 3.5 * total / count, limit
        if limit > 0.97 * last:
            break
    return 1.3 * limit / 3.5


@kernel
def _score(
    level: np.ndarray,
    calm: np.ndarray,
    noise: float,
    floor: float,
    slope: float,
    block: int,
    margin: int,
    work: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    widths: np.ndarray,
) -> float:
    """At each index, the most telling contrast over windows of 3, 6, 12, … values. Returns the best."""
    count, totals, calm_totals, gaps, n_clear = len(level), work[0], work[1], work[2], work[3]
    total = calm_total = totals[0] = calm_totals[0] = 0.0
    for index in range(count):
        total, calm_total = total + level[index], calm_total + calm[index]
        totals[index + 1], calm_totals[index + 1] = total, calm_total
    scores[:], n_clear[:] = 0.0, 0.0
    width, spread, highest = SHORTEST, noise * 1.1, 0.0
    while width <= max(2 * block, SHORTEST) and 3 * width <= count:
        stride = width // 2 if count > 100 else 1  # Neighbouring contrasts are much alike.
        sampled = gaps[: (count - 2 * width) // stride + 1]
        for place in range(len(sampled)):
            start = place * stride
            sampled[place] = (
                calm_totals[start + 2 * width] - 2 * calm_totals[start + width] + calm_totals[start]
            )
        spread = max(_usual_size(sampled) / width, spread * np.sqrt(0.5))
        # What was taken out as a slow curve is known only roughly.
        scale, any_clear = max(spread, floor, 0.25 * slope * width, 1e-30), False
        middles, lasts, least = totals[width:], totals[2 * width :], FAINTEST * scale * width
        for first in range(count - width - SHORTEST + 1):
            if first <= count - 2 * width and abs(lasts[first] - 2 * middles[first] + totals[first]) < least:
                continue
            index = first + width
            after = min(width, count - index)
            gap = (totals[index + after] - totals[index]) / after - (totals[index] - totals[first]) / width
            guessed = min(index, count - index) < margin  # Near the ends the curve's slope is carried on.
            score = abs(gap) / max(
                scale, spread * np.sqrt((1 + width / after) / 2), 0.6 * guessed * slope * width
            )
            if score > scores[index] and n_clear[index + after] == n_clear[first]:
                scores[index], sizes[index], widths[index] = score, gap, width
                any_clear, highest = any_clear or score > _CLEAR, max(highest, score)
        for index in range(count if any_clear else 0):  # Wider windows would blur a clear edge with others.
            n_clear[index + 1] = n_clear[index] + (scores[index] > _CLEAR)
        width *= 2
    return highest


@kernel
def _keep_peaks(
    raw: np.ndarray,
    level: np.ndarray,
    narrow: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    widths: np.ndarray,
) -> None:
    """Fill ``narrow``, and leave in the other layers only the contrasts that are highest in their windows."""
    narrow[:] = 0.0
    for index in range(SHORTEST, len(level) - SHORTEST + 1):
        for offset in range(SHORTEST):
            narrow[index] += (level[index + offset] - level[index - 1 - offset]) / SHORTEST
    peaks = np.zeros((3, len(level)))
    for index in range(len(level)):
        if not scores[index] or not _is_highest(index, scores, sizes, int(widths[index])):
            continue
        # Wide windows misplace a pulse, so go to any narrow contrast that makes up most of this one.
        best, most, size, width = index, 0.7, sizes[index], int(widths[index])
        for other in range(max(index - width + 1, 0), min(index + width, len(level)) * (width > SHORTEST)):
            if narrow[other] / size > most:
                best, most = other, narrow[other] / size
        score = scores[index]
        for side in (raw[max(best - _NEAR, 0) : best], raw[best : best + _NEAR]):  # Noise comes in spells.
            if len(side) > 8:
                score = min(score, abs(size) / (_noise(side) * np.sqrt(2 / width) + 1e-30))
        peaks[0, best], peaks[1, best], peaks[2, best] = score, size, width
    for index in range(len(level)):
        scores[index], sizes[index], widths[index] = peaks[0, index], peaks[1, index], peaks[2, index]


@kernel
def _is_highest(index: int, scores: np.ndarray, sizes: np.ndarray, width: int) -> bool:
    """Whether no contrast of the same sign within ``width`` is higher, or as high and earlier."""
    for distance in range(1, width + 1):
        early, late = max(index - distance, 0), min(index + distance, len(scores) - 1)
        if scores[early] >= scores[index] and sizes[early] * sizes[index] > 0:
            return False
        if scores[late] > scores[index] and sizes[late] * sizes[index] > 0:
            return False
    return True
