"""The order in which people expect names: web-9 before web-81."""

import numpy as np
import pandas as pd
import pyarrow as pa

from fleetlens.compute import kernel

_ZERO, _NINE = b"09"


def natural_keys(names: pd.Series) -> pd.Series:
    """Keys that sort as ``names`` would if their numbers were read as numbers."""
    if not pd.api.types.is_string_dtype(names):
        return names
    texts = pa.concat_arrays(pa.chunked_array(pa.array(names.astype("str"), pa.large_string())).chunks)
    valid, offsets, letters = texts.buffers()
    keys = _with_lengths(np.frombuffer(offsets, np.int64, len(texts) + 1), np.frombuffer(letters, np.uint8))
    array = pa.Array.from_buffers(pa.large_binary(), len(texts), [valid, *map(pa.py_buffer, keys)])
    return pd.Series(pd.arrays.ArrowExtensionArray(array), names.index)


@kernel
def _with_lengths(offsets: np.ndarray, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same texts, with each number as a zero, its count of digits, and those digits."""
    ends, keys = np.zeros(len(offsets), np.int64), np.empty(3 * len(letters), np.uint8)
    size = 0
    for text in range(1, len(offsets)):
        count_at = -1
        for letter in letters[offsets[text - 1] : offsets[text]]:
            if _ZERO <= letter <= _NINE:
                if count_at < 0:
                    keys[size], keys[size + 1] = _ZERO, 0
                    count_at, size = size + 1, size + 2
                if letter == _ZERO and not keys[count_at]:
                    continue
                keys[count_at] = min(keys[count_at] + 1, 255)
            else:
                count_at = -1
            keys[size] = letter
            size += 1
        ends[text] = size
    return ends, keys[:size]
