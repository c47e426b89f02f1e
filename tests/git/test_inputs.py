import os

import pytest

from syncbot.git.inputs import input_tree
from syncbot.git.repository import Repository

FILES = [".gitattributes", "README.md", "docs/.gitattributes", "docs/a", "lib/a", "lib/docs/a", "lib/odd\nname"]


@pytest.mark.parametrize(
    ("patterns", "seen"),
    [
        (["/lib/"], [".gitattributes", "lib/a", "lib/docs/a", "lib/odd\nname"]),
        (["lib/**", "!docs/"], [".gitattributes", "lib/a", "lib/odd\nname"]),
        (["!lib/"], FILES[:4]),
        (["/docs/a"], [".gitattributes", "docs/.gitattributes", "docs/a"]),
        (["nothing"], []),
    ],
)
def test_a_job_sees_its_inputs_and_the_rules_for_checking_them_out(upstream, patterns, seen):
    commit = upstream.commit(dict.fromkeys(FILES, ""))
    repository = Repository(upstream.path, {"PATH": os.environ["PATH"]})
    assert [entry.path for entry in repository.entries(input_tree(repository, commit, patterns))] == seen
