import pytest

from syncbot.errors import BadInput
from syncbot.formats.junit import MAX_MESSAGE, is_junit, read_junit
from syncbot.model.jobs import Failure, Tally


@pytest.fixture
def report(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "r.xml").write_text(text, encoding)
        return tmp_path / "r.xml"

    return write


def test_each_test_counts_once_whatever_the_totals_claim(report):
    text = """<testsuites><testsuite name="outer" tests="99" failures="0"><testsuite name="inner">
        <testcase classname="m.C" name="ok" time="1.5"><system-out>failure</system-out></testcase>
        <testcase classname="m.C" name="twice" time="nan"><failure message="call">trace</failure></testcase>
        <testcase classname="m.C" name="twice"><error message="teardown"/></testcase>
        <testcase classname="m.C" name="skip"><skipped/></testcase>
        <testcase name="bare" time="x"><failure>only text</failure></testcase>
        <error message="cannot load"/>
    </testsuite></testsuite></testsuites>"""
    cases = read_junit(report(text, "utf-16"), "r.xml")
    assert cases.tally == Tally(passed=1, failed=3, skipped=1)
    assert list(cases.failures.values()) == [
        Failure("m.C::twice", "call"),
        Failure("bare", "only text"),
        Failure("inner", "cannot load"),
    ]
    assert (cases.durations["m.C::ok"], cases.durations["bare"]) == (1.5, 0)


def test_a_collection_error_shows_its_exception(report):
    trace = "x\n" * 9000 + "    import gone\nE   ModuleNotFoundError: No module named 'gone'"
    case = f'<testcase classname="" name="tests.a_test"><error message="collection failure">{trace}</error></testcase>'
    long = f'<testcase name="b"><failure message="{"m" * 9000}"/></testcase>'
    first, second = read_junit(report(f"<testsuite>{case}{long}</testsuite>"), "r.xml").failures.values()
    assert first == Failure("tests.a_test", "ModuleNotFoundError: No module named 'gone'")
    assert len(second.message) == MAX_MESSAGE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeff<?xml version='1.0'?><!-- <coverage> --><testsuites><", True),
        ("<coverage><testsuite/>", False),
        ("", False),
    ],
)
def test_the_root_element_tells_the_format(report, text, expected):
    assert is_junit(report(text)) is expected


@pytest.mark.parametrize("text", ["<testsuite><testcase name='a'/>", "<!DOCTYPE t [<!ENTITY a 'b'>]><testsuite/>"])
def test_a_cut_report_or_one_with_entities_is_refused(report, text):
    with pytest.raises(BadInput, match=r"^r\.xml "):
        read_junit(report(text), "r.xml")


def test_a_report_that_is_nested_too_deep_names_the_limit(report):
    with pytest.raises(BadInput, match="more than 200 levels, the limit"):
        read_junit(report("<testsuite>" * 201 + "</testsuite>" * 201), "r.xml")
