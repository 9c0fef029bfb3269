"""Short labels for long names that differ in a word or two."""

import re
from collections import Counter
from collections.abc import Sequence

_WORD = re.compile(r"[^\W_]+")


def distinct_labels(names: Sequence[str], longest: int) -> dict[str, str]:
    """Each name with a label of its own. A long one keeps the words that fewest of the others have."""
    counts = Counter(word for name in names for word in set(_WORD.findall(name)))
    labels = {name: name if len(name) <= longest else _shortened(name, counts, longest) for name in names}
    uses, seen = Counter(labels.values()), Counter[str]()
    for name, label in labels.items():
        if uses[label] > 1:
            seen[label] += 1
            labels[name] = f"{label[: longest - 3]} #{seen[label]}"
    return labels


def _shortened(name: str, counts: Counter[str], longest: int) -> str:
    words = list(_WORD.finditer(name))
    label, kept = name[: longest - 1] + "…", set[int]()
    for place in sorted(range(len(words)), key=lambda place: counts[words[place][0]]):
        # Words that are neighbours keep what is between them.
        longer = "".join(
            (name[words[at - 1].end() : words[at].start()] if at - 1 in kept | {place} else "…" * (at > 0))
            + words[at][0]
            for at in sorted(kept | {place})
        )
        if not kept and len(longer) > longest:
            return longer[: longest - 1] + "…"
        if len(longer) <= longest:
            label, kept = longer, kept | {place}
    return label
