"""Files as counted pairs of neighbouring lines.

git merges two changes only if an unchanged line lies between them. So in any clean merge the pairs add up exactly:
result = ours + theirs - base. A line that is missing, extra, repeated or out of place breaks the sum, and no diff is
needed to see it.
"""

from collections import Counter
from itertools import pairwise

from syncbot.git.trees import Node, Trees

Pair = tuple[bytes, bytes]
Pairs = Counter[Pair]


def pairs_of(trees: Trees, node: Node | None) -> Pairs:
    """The mode counts as one pair, and so does all of a file that is not text."""
    if not node:
        return Counter()
    text = trees.text(node)
    mode = (b"\0mode", node.mode.encode())
    if text is None:
        return Counter([mode, (b"\0object", node.object.encode())])
    # The ends of a file count as blank lines, since code keeps its meaning when it moves there.
    return Counter([mode, *pairwise([b"", *text.removesuffix(b"\n").split(b"\n"), b""])])


def minus(one: Pairs, other: Pairs) -> Pairs:
    """Unlike `-`, it keeps the counts below zero."""
    return Counter({pair: one[pair] - other[pair] for pair, _ in one.items() ^ other.items()})


def signed(change: Pairs) -> Counter[tuple[Pair, int]]:
    """Each pair with 1 if the change adds it and -1 if it removes it, and how often."""
    return Counter({(pair, 1 if count > 0 else -1): abs(count) for pair, count in change.items() if count})
