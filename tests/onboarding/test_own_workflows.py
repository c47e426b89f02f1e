from syncbot.onboarding.action_source import action_source
from syncbot.onboarding.workflows import workflows
from tests.support.tools import ROOT


def test_this_repository_runs_the_workflows_that_init_writes():
    """To renew them, delete them and run `syncbot init --action .`."""
    for path, text in workflows(action_source(".", {}), "main", syncs=False).items():
        assert (ROOT / path).read_text() == text
