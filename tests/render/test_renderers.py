from html.parser import HTMLParser

import click
import pytest
from markdown_it import MarkdownIt

from syncbot.model.findings import Finding
from syncbot.model.report import Outcome, Report
from syncbot.render.annotations import annotations
from syncbot.render.blocks import Bullets, Code, Heading, Link, Paragraph, Part, Strong, Table, Verbatim
from syncbot.render.html import page
from syncbot.render.markdown import markdown
from syncbot.render.terminal import terminal

AWKWARD = [
    "<script>alert(1)</script>",
    "</details><img src=x>",
    "![a](b) [c](d)",
    "*a* _b_ __c__ ~~d~~",
    "a | b",
    "`a` ``b`` ```",
    "# heading",
    "- item",
    "1. item",
    "12) item",
    "&amp; a\\b",
    "Fixes #12, GH-3 and acme/project#4, thanks @someone https://example.invalid/issues/5",
]


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text, self.outside_code, self._depth = [], "", "", 0
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._depth += tag == "code"

    def handle_endtag(self, tag):
        self._depth -= tag == "code"

    def handle_data(self, data):
        self.text += data
        self.outside_code += "" if self._depth else data


def everywhere(text):
    blocks = [Paragraph(text), Paragraph(Strong(text)), Bullets([text, Code(text)]), Verbatim(text)]
    return [Heading(text), Part(text, [*blocks, Table(("a", "b"), [(text, Code(text))])], folded=True)]


def as_github_draws(blocks):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown(blocks))


@pytest.mark.parametrize("draw", [as_github_draws, lambda blocks: page("", blocks)], ids=["markdown", "html"])
@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text(draw, text):
    drawn, harmless = Page(draw(everywhere(text))), Page(draw(everywhere("word")))
    assert [tag for tag in drawn.tags if tag != "code"] == [tag for tag in harmless.tags if tag != "code"]
    assert drawn.text.count(text) == 9


def test_nothing_pings_links_back_or_closes():
    prose = Page(as_github_draws(everywhere(AWKWARD[-1]))).outside_code
    assert "Fixes" in prose
    assert not any(live in prose for live in ("#12", "GH-3", "#4", "@someone", "https://"))


def test_only_web_addresses_become_links():
    blocks = [Paragraph((Link("a", "javascript:alert(1)"), Link("b", "https://example.invalid/a b)")))]
    assert Page(as_github_draws(blocks)).tags.count("a") == Page(page("", blocks)).tags.count("a") == 1


def test_a_long_comment_drops_the_least_important_first_and_says_so():
    lines = [f"line {number} 🎉" for number in range(3000)]
    blocks = [Heading("Verdict"), Part("Minor", [Bullets(lines)], 1), Part("Major", [Bullets(lines[:200])], 99)]
    text = markdown(blocks, 5000)
    assert len(text.encode("utf-16-le")) <= 2 * 5000
    minor, major = text.split("Major")
    assert ("2,900 more left out to fit" in minor, "line 199" in major, "left out" in major) == (True, True, False)


def test_a_terminal_gets_no_escapes_and_no_workflow_commands():
    text = "\x1b]0;title\x07 \u202e caf\udce9\n  ::error::forged\n##[error]forged"
    shown = click.unstyle(terminal([*everywhere(text), Paragraph("::add-mask::x"), Verbatim(text, "diff")]))
    assert shown.isascii() and "\x1b" not in shown and "\\u202e caf\\xe9" in shown
    assert not any(line.lstrip().startswith(("::error::", "::add-mask::")) for line in shown.split("\n"))
    assert "##[" not in shown


def test_an_annotation_is_one_command():
    finding = Finding("kind", "100%\n::error::forged", path="a,b::c.py", line=3)
    assert annotations([Report("main", Outcome.PASSED, findings=(finding,))]) == [
        "::warning file=a%2Cb%3A%3Ac.py,line=3,title=kind::100%25%0A::error::forged"
    ]
