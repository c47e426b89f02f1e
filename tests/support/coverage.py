"""Coverage written by hand: `measured("hm.p")` is a hit, a miss, a line that is not measured, and a partial."""

from xml.sax.saxutils import quoteattr

from syncbot.model.coverage import HIT, MISS, Arcs, Coverage, FileCoverage, Mark

MARKS = {"h": HIT, "m": MISS, "p": Mark(arcs=(Arcs(2, 1),)), "b": Mark(arcs=(Arcs(2, 2),))}
_ATTRIBUTES = {
    "h": 'hits="1"',
    "m": 'hits="0"',
    "p": 'hits="1" branch="true" condition-coverage="50% (1/2)"',
    "b": 'hits="1" branch="true" condition-coverage="100% (2/2)"',
}


def _numbered(letters):
    return [(number, letter) for number, letter in enumerate(letters, 1) if letter != "."]


def measured(letters, format="cobertura"):
    return FileCoverage.of({number: MARKS[letter] for number, letter in _numbered(letters)}, frozenset([format]))


def coverage(files, unmatched=()):
    return Coverage({path: measured(letters) for path, letters in files.items()}, unmatched)


def letters(file):
    """The reverse of `measured`, by state alone."""
    states = {number: mark.state[0] for number, mark in file}
    return "".join(states.get(number, ".") for number in range(1, max(states, default=0) + 1))


def cobertura(files, sources=()):
    classes = "".join(
        f"<class filename={quoteattr(path)}><methods/><lines>\n"
        + "".join(f'<line number="{number}" {_ATTRIBUTES[letter]}/>\n' for number, letter in _numbered(lines))
        + "</lines></class>\n"
        for path, lines in files.items()
    )
    folders = "".join(f"<source>{source}</source>" for source in sources)
    return (
        f'<?xml version="1.0" ?>\n<coverage><sources>{folders}</sources>\n'
        f"<packages><package><classes>\n{classes}</classes></package></packages></coverage>\n"
    )


def source(words):
    """A file with one line for each word."""
    return "".join(f"{word} = 1\n" for word in words.split())
