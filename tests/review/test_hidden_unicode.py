import pytest

from syncbot.review.hidden_unicode import describe


@pytest.mark.parametrize(
    "line",
    [
        "# \u05e9\u05dc\u05d5\u05dd\u200f (1)\u200e",
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
        "\u0915\u094d\u200d\u0937",
        "\U0001f468\u200d\U0001f469\u200d\U0001f467 \U0001f469\U0001f3fd\u200d\U0001f4bb",
        "\u2764\ufe0f\u200d\U0001f525 \u26a0\ufe0f \u2139\ufe0f \u203c\ufe0f 1\ufe0f\u20e3 \u2194\ufe0f",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "\u845b\U000e0100 \u0e01\u200b\u0e02",
        "caf\u00e9 \udce9",
    ],
)
def test_ordinary_writing_is_no_finding(line):
    assert describe(line) == []


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("if admin: # \u202e check", "RIGHT-TO-LEFT OVERRIDE"),
        ("\u05e9\u05dc\u05d5\u05dd \u2066", "LEFT-TO-RIGHT ISOLATE"),
        ("x\u200f = 1", "RIGHT-TO-LEFT MARK"),
        ("is\u200bAdmin", "ZERO WIDTH SPACE"),
        ("\u200bx", "ZERO WIDTH SPACE"),
        ("is\u200dAdmin", "ZERO WIDTH JOINER"),
        ("caf\u00e9\u200c", "ZERO WIDTH NON-JOINER"),
        ("a\ufeff", "ZERO WIDTH NO-BREAK SPACE"),
        ("const \u3164 = 1", "HANGUL FILLER"),
        ("a\u00adb", "SOFT HYPHEN"),
        ("\U0001f600\ufe0f\ufe0f", "VARIATION SELECTOR-16"),
        ("\U0001f600\U000e0100", "VARIATION SELECTOR-17"),
        ("hello\U000e0061", "TAG LATIN SMALL LETTER A"),
    ],
)
def test_a_hidden_character_is_named_and_shown_escaped(line, name):
    [message] = describe(line)
    assert f" {name} in: " in message
    assert "\\u" in message.lower() or "\\x" in message
