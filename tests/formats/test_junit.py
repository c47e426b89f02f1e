import pytest

from syncbot.errors import BadInput
from syncbot.formats.junit import MAX_MESSAGE, is_junit, read_junit
from syncbot.model.jobs import Cause, Failure, Tally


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
    assert list(cases.failures) == [
        Failure("m.C::twice", "call"),
        Failure("bare", "only text"),
        Failure("inner", "cannot load"),
    ]
    assert (cases.durations["m.C::ok"], cases.durations["bare"]) == (1.5, 0)


def test_a_collection_error_shows_its_exception(report):
    trace = "x\n" * 9000 + "    import gone\nE   ModuleNotFoundError: No module named 'gone'"
    case = f'<testcase classname="" name="tests.a_test"><error message="collection failure">{trace}</error></testcase>'
    long = f'<testcase name="b"><failure message="{"m" * 9000}"/></testcase>'
    first, second = read_junit(report(f"<testsuite>{case}{long}</testsuite>"), "r.xml").failures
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


def suite(name, *outcomes):
    bodies = {"pass": "", "skip": "<skipped/>", "fail": f'<failure message="{name} broke"/>'}
    cases = "".join(f'<testcase classname="test" name="shuts">{bodies[each]}</testcase>' for each in outcomes)
    return f'<testsuite name="{name}">{cases}</testsuite>'


def test_one_name_in_several_suites_is_several_tests(report):
    nested = f'<testsuite name="shed">{suite("door", "pass")}</testsuite>'
    text = f"<testsuites>{suite('door', 'fail')}{suite('lid', 'fail')}{nested}</testsuites>"
    cases = read_junit(report(text), "r.xml")
    assert cases.tally == Tally(passed=1, failed=2)
    assert cases.failures == (Failure("door > test::shuts", "door broke"), Failure("lid > test::shuts", "lid broke"))
    assert list(cases.durations)[-1] == "shed > door > test::shuts"

    [alone] = read_junit(report(suite("lid", "fail")), "r.xml").failures
    assert alone.test == "test::shuts"
    assert [alone.is_of_same_test(failure) for failure in cases.failures] == [False, True]


@pytest.mark.parametrize(
    ("suites", "tally", "cause"),
    [
        (suite("a", "fail", "fail", "pass"), Tally(passed=1), Cause.FLAKY),
        (suite("a", "fail", "pass", "fail"), Tally(failed=1), None),
        (suite("a", "fail", "skip"), Tally(failed=1), None),
        (suite("a", "fail") + suite("b", "pass"), Tally(passed=1, failed=1), None),
        (suite("a", "fail") + suite("a", "fail", "pass"), Tally(failed=1), None),
    ],
    ids=["a retry", "the last attempt fails", "a skip", "another suite", "another run of the suite"],
)
def test_only_a_later_pass_in_the_same_suite_makes_up_for_a_failure(report, suites, tally, cause):
    cases = read_junit(report(f"<testsuites>{suites}</testsuites>"), "r.xml")
    assert (cases.tally, [failure.cause for failure in cases.failures]) == (tally, [cause])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;"])
def test_colours_and_control_characters_are_dropped(report, escape, encoding):
    failure = f"<failure>{escape}[31mtoo&#10;dry\x07&#8;{escape}[0m</failure>"
    text = f'<testsuite><testcase name="{escape}[1mgrow{escape}[22m">{failure}</testcase></testsuite>'
    assert is_junit(report(text, encoding))
    assert read_junit(report(text, encoding), "r.xml").failures == (Failure("grow", "too\ndry"),)
