"""The parts of a report about hooks and jobs."""

import shlex
from collections.abc import Sequence

from syncbot.judge.verdict import is_allowed_failure, is_skipped
from syncbot.model.jobs import Cause, Failure, HookOutcome, HookResult, JobOutcome
from syncbot.model.report import JobReport, Report
from syncbot.render.blocks import Block, Bullets, Code, Line, Paragraph, Part, Strong, Table, Tone, Verbatim
from syncbot.render.text import clipped
from syncbot.render.verdict import prose

_HOOK_TONES: dict[HookOutcome, Tone] = {
    HookOutcome.PASSED: "good",
    HookOutcome.FIXED: "good",
    HookOutcome.NOTED: "warn",
    HookOutcome.SKIPPED: "dim",
}
_CAUSES = {
    Cause.ALREADY_FAILING: "it failed before this change too",
    Cause.UPSTREAM: "it fails on plain upstream too",
    Cause.COMBINATION: "it passed before, and plain upstream passes or lacks it",
    Cause.FLAKY: "it passed on a retry",
}


def check_parts(report: Report, local: bool) -> list[Part]:
    """`local` adds what only makes sense on this machine and in this run, which a comment must not vary by."""
    rows = [*map(_hook_row, report.hooks), *(_job_row(entry, local) for entry in report.jobs)]
    parts = [Part("Checks", [Table(("Check", "Result", "Detail"), rows)], importance=80)] if rows else []
    parts += [_hook_part(hook) for hook in report.hooks if hook.output and hook.outcome not in _QUIET_HOOKS]
    if report.offered_fix:
        advice = Paragraph(("Save this as ", Code("fix.patch"), " and run ", Code("git apply fix.patch"), "."))
        parts.append(Part("The hooks' fixes", [advice, Verbatim(report.offered_fix, "diff")], importance=35))
    return parts + [part for entry in report.jobs for part in _job_parts(entry, local)]


_QUIET_HOOKS = (HookOutcome.PASSED, HookOutcome.SKIPPED, HookOutcome.FIXED)


def _hook_row(hook: HookResult) -> Sequence[Line]:
    detail = {
        HookOutcome.FIXED: "its fixes are committed",
        HookOutcome.NOTED: "only in upstream's own files, or kept ones",
    }
    verdict = Strong(hook.outcome, _HOOK_TONES.get(hook.outcome, "bad"))
    return (f"pre-commit: {hook.hook}", verdict, detail.get(hook.outcome, ""))


def _hook_part(hook: HookResult) -> Part:
    is_note = hook.outcome is HookOutcome.NOTED
    return Part(f"pre-commit: {hook.hook}", [Verbatim(hook.output)], importance=10 if is_note else 40, folded=is_note)


def _job_row(entry: JobReport, local: bool) -> Sequence[Line]:
    outcome = entry.result.outcome
    is_harmless = is_skipped(entry) or is_allowed_failure(entry) or entry.awaits_approval
    verdict = Strong(outcome, "good" if outcome is JobOutcome.PASSED else "warn" if is_harmless else "bad")
    return (entry.job.name, verdict, prose(job_detail(entry) + (", stored result" if entry.reused and local else "")))


def job_detail(entry: JobReport) -> str:
    result = entry.result
    if result.outcome is JobOutcome.UNAVAILABLE:
        return f"not run: {result.detail}"
    tests = result.tests
    numbers = {"passed": tests.passed, "failed": tests.failed, "skipped": tests.skipped} if tests else {}
    numbers["flaky"] = sum(failure.cause is Cause.FLAKY for failure in result.failures)
    facts = ["allowed to fail"] if is_allowed_failure(entry) else []
    facts += [result.detail, *(f"{number:,} {word}" for word, number in numbers.items() if number)]
    facts += [result.device and f"on {result.device}", duration(result.seconds) if result.seconds else ""]
    if entry.reused_from:
        facts.append(f"same inputs as {entry.reused_from[:8]}")
    return ", ".join(filter(None, facts))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def _job_parts(entry: JobReport, local: bool) -> list[Part]:
    result = entry.result
    is_red = result.outcome not in (JobOutcome.PASSED, JobOutcome.UNAVAILABLE)
    blocks: list[Block] = [Bullets([_failure(failure) for failure in result.failures])] if result.failures else []
    has_tail = is_red and bool(result.log_tail.strip())
    names_tests = bool(result.tests and result.tests.failed)
    if has_tail and not names_tests:
        blocks.append(Verbatim(result.log_tail))
    if is_red:
        blocks.append(
            Paragraph(("Run it in your checkout: ", Code(f"syncbot check --job {shlex.quote(entry.job.name)}")))
        )
    if is_red and local and entry.log:
        blocks.append(Paragraph(("Log: ", Code(entry.log))))
    parts = [Part(entry.job.name, blocks, importance=60)] if blocks else []
    if has_tail and names_tests:
        # It has the last failure's traceback, with its file and line, and the ids that the test runner takes.
        parts.append(
            Part(f"{entry.job.name}: the end of the log", [Verbatim(result.log_tail)], importance=30, folded=True)
        )
    return parts


def _failure(failure: Failure) -> Line:
    cause = (" ", Strong(failure.cause), f" ({_CAUSES[failure.cause]})") if failure.cause else ()
    message = failure.message.strip().partition("\n")[0]
    return (Code(failure.test), *cause, *((": ", Code(clipped(message, 200))) if message else ()))
