"""Seeded damage to a good document: to its bytes, or to its values with the syntax left whole."""

import copy

_TOKENS = [
    *(b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\r", b"\n", b"\t", b" ", b"-", b",", b":", b"'", b'"', b"\\", b"\\ud800"),
    *(b"[", b"]", b"{", b"}", b"<", b">", b"</", b"&a ", b"*a", b"<<: ", b"!!binary ", b"---\n", b"%YAML 9.9\n"),
    *(b"&#0;", b"&x;", b"<![CDATA[", b"-1", b"1e999", b"nan", b"null", b"9" * 20, b"9" * 5000, b"[" * 2000),
    *(b'"\\U7fffffff"', b"${{ matrix.x }}", "²".encode(), "٣".encode()),
]
_VALUES = [
    *(None, True, 0, -1, 1.5, 2**64, 10**400, float("nan"), float("inf"), [], {}, [[]], [None], {"": None}),
    *("", " ", "-x", "..", "/", "a/../b", "\0", "\n", "\ud800", "\udcff", "²", "é" * 5000, "9" * 5000, "1e999", "nan%"),
    *("*", "[", "(", "\\", "!", "a..b", "a.lock", "syncbot/x", "x:", "::", "[z-a]", "^(?i)x{99999999999}", "${{", "'"),
    *("${{ matrix.x }}", "0" * 40, "1e99999999%", "HEAD"),
]


def mutate_bytes(data, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 0, 1, 1, 4, 30])
        elsewhere = chance.randrange(len(data) + 1)
        pieces = [b"", chance.randbytes(1), data[elsewhere : elsewhere + 40], *chance.sample(_TOKENS, 4)]
        data = data[:start] + chance.choice(pieces) + data[end:]
    return data


def mutate_values(document, chance):
    document = copy.deepcopy(document)
    for _ in range(chance.choice([1, 1, 2])):
        if not (places := list(_places(document))):
            break
        holder, key = chance.choice(places)
        other, other_key = chance.choice(places)
        value = copy.deepcopy(other[other_key] if chance.random() < 0.15 else chance.choice(_VALUES))
        if (way := chance.random()) < 0.1 and len(places) > 20:
            del holder[key]
        elif way < 0.25 and isinstance(holder, dict) and isinstance(value, str):
            holder[value] = holder.pop(key)
        else:
            holder[key] = value
    return document


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
