"""The kernels that measure L1 distances. They share a file because Numba's cache tracks only one.

Each compares one point with a tile of `LANES` others, stored frame by frame as (d, LANES), so the vector
lanes are full whatever d is. Frames are summed in order, so a distance is the same wherever it is measured.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fleetlens.compute import kernel

LANES = 32
_ROUNDING = 1.001  # Keeps the triangle inequality true of float32 sums.
_NOTHING = 2**63 - 1
_INDEX = 2**32 - 1


def _measure_in_llvm(_: Any, points: Any, row: Any, tiles: Any, tile: Any, out: Any, start: Any) -> Any:
    """``out[start : start + LANES] = abs(tiles[tile] - points[row, :, None]).sum(axis=0)``, in registers.

    All are C-ordered float32. Numba's own loop stores the sums after every frame, at a third of the speed.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        points, tiles, out = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 4)
        )
        vector = ir.VectorType(ir.FloatType(), LANES)
        absolute = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.fabs.v{LANES}f32"
        )
        n_frames = builder.extract_value(points.shape, 1)
        point = builder.gep(points.data, [builder.mul(values[1], n_frames)])
        lanes = builder.gep(
            builder.bitcast(tiles.data, vector.as_pointer()), [builder.mul(values[3], n_frames)]
        )
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, n_frames) as frame:
            value = builder.load(builder.gep(point, [frame.index]))
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
            gap = builder.fsub(builder.load(builder.gep(lanes, [frame.index]), align=4), repeated)
            # Any flag of our own keeps Numba from adding "reassoc", which would reorder the sum.
            summed = builder.fadd(builder.load(total), builder.call(absolute, [gap]), flags=["nsz"])
            builder.store(summed, total)
        target = builder.bitcast(builder.gep(out.data, [values[5]]), vector.as_pointer())
        builder.store(builder.load(total), target, align=4)

    return types.none(points, types.intp, tiles, types.intp, out, types.intp), generate


_measure: Any = intrinsic(_measure_in_llvm)


@kernel
def all_pairs(points: np.ndarray, tiles: np.ndarray, distances: np.ndarray) -> None:
    for row in range(len(points)):
        out = distances[row]
        for tile in range(len(tiles)):
            _measure(points, row, tiles, tile, out, tile * LANES)


@kernel
def keep_nearest(points: np.ndarray, tiles: np.ndarray, first: int, keys: np.ndarray) -> None:
    """Merge the tiled points, numbered from ``first``, into each point's ascending ``keys``.

    A key is a distance's bits above a point's number: keys sort by distance and break ties by number.
    """
    found, passed = np.empty(len(tiles) * LANES, np.float32), np.empty(len(tiles) * LANES, np.int64)
    bits, least = found.view(np.int32), np.empty(2 * LANES, np.int32)
    n_kept = keys.shape[1]
    for row in range(len(points)):
        for tile in range(len(tiles)):
            _measure(points, row, tiles, tile, found, tile * LANES)
        best = keys[row]
        bound = min(best[-1] >> 32, _bound_smallest(bits, n_kept, least))
        n_passed = 0
        for other in range(len(bits)):
            if bits[other] <= bound:
                passed[n_passed] = (np.int64(bits[other]) << 32) | (first + other)
                n_passed += 1
        for key in passed[:n_passed]:
            if key < best[-1]:
                slot = n_kept - 1
                while slot and best[slot - 1] > key:
                    best[slot] = best[slot - 1]
                    slot -= 1
                best[slot] = key


@kernel
def _bound_smallest(values: np.ndarray, count: int, least: np.ndarray) -> int:
    """A value that ``count`` of ``values`` do not exceed, and few more. It spares most insertions."""
    bound, width = 2**31 - 1, len(least)
    for i in range(width):
        least[i] = bound
    for block in range(len(values) // width):
        for i in range(width):
            least[i] = min(least[i], values[np.uint64(block * width + i)])
    for candidate in least:
        below = np.int32(0)
        for i in range(width):
            below = np.int32(below + (least[i] <= candidate))
        bound = min(bound, candidate if below >= count else bound)
    return bound


@kernel
def prim(
    points: np.ndarray,
    tiles: np.ndarray,
    kdis: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    length: np.ndarray,
) -> None:
    """Prim's algorithm. It keeps points outside the tree at the front of ``tiles`` and ``kdis``."""
    n = len(tiles) * LANES
    outside, link = np.empty(n, np.int32), np.empty(n, np.int32)
    best, found = np.empty(n, np.float32), np.empty(n, np.float32)
    for i in range(n):
        outside[i], best[i] = i, np.inf
    bits = best.view(np.int32)
    slot = 0
    for count in range(len(points) - 1, 0, -1):
        newest, own_kdis = outside[slot], kdis[slot]
        outside[slot], link[slot] = outside[count], link[count]
        best[slot], kdis[slot] = best[count], kdis[count]
        for frame in range(points.shape[1]):
            tiles[slot // LANES, frame, slot % LANES] = tiles[count // LANES, frame, count % LANES]
        for tile in range((count + LANES - 1) // LANES):
            _measure(points, newest, tiles, tile, found, tile * LANES)
        for i in range(count):
            reach = max(found[i], kdis[i], own_kdis)
            link[i] = newest if reach < best[i] else link[i]
            best[i] = min(reach, best[i])
        key = _NOTHING
        for i in range(count):
            key = min(key, (np.int64(bits[i]) << 32) | i)  # type: ignore[assignment]
        slot = key & _INDEX
        left[count - 1], right[count - 1], length[count - 1] = link[slot], outside[slot], best[slot]


@kernel
def search(
    frames: np.ndarray,
    queue: np.ndarray,
    points: np.ndarray,
    order: np.ndarray,
    from_pivot: np.ndarray,
    keys: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Replace the key of each host's pivot by that of its nearest point. ``queue`` lists hosts by pivot.

    For host a and pivot b, no point c with d(b, c) > d(a, b) + best can be nearer than the best so far.
    So a tile of hosts walks their pivot's sorted neighbours, and stops when that holds for all of them.
    """
    width = tile.shape[2]  # LANES, but as a constant it would get the loops unrolled, not vectorised.
    found, best = np.empty(width, np.float32), np.empty(width, np.int64)
    to_pivot = np.empty(width, np.int64)
    bits = found.view(np.int32)
    best_halves, pivot_halves = best.view(np.float32), to_pivot.view(np.float32)  # Odd ones are distances.
    start = 0
    while start < len(queue):
        pivot, count = keys[queue[start]] & _INDEX, 0
        while count < min(width, len(queue) - start) and keys[queue[start + count]] & _INDEX == pivot:
            host = queue[start + count]
            best[count], to_pivot[count] = _NOTHING, keys[host]
            for frame in range(frames.shape[1]):
                tile[0, frame, count] = frames[host, frame]
            count += 1
        bound = np.inf
        for rank in range(len(points)):
            if from_pivot[pivot, rank] > bound:
                break
            point = order[pivot, rank]
            _measure(points, point, tile, 0, found, 0)
            for i in range(width):
                best[i] = min(best[i], (np.int64(bits[i]) << 32) | point)
            if rank % 32 == 31:
                bound = 0.0
                for i in range(count):
                    bound = max(bound, _ROUNDING * (pivot_halves[2 * i + 1] + best_halves[2 * i + 1]))
        for i in range(count):
            keys[queue[start + i]] = best[i]
        start += count
