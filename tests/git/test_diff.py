import os

from syncbot.git.diff import changes
from syncbot.git.repository import Repository
from syncbot.model.history import Hunk
from tests.support.repos import Special


def test_each_file_gets_its_own_hunks_whatever_stands_beside_it(upstream):
    long = "".join(f"line {number}\n" for number in range(20))
    old = upstream.commit({"a-link": "1\n2\n", "b-binary": b"\0a", "c-mode": "1\n", "d old": long, "z\n\udce9": "1\n"})
    new = upstream.commit(
        {
            "a-link": Special("120000", "target"),
            "b-binary": b"\0b",
            "c-mode": Special("100755", "1\n"),
            "d old": None,
            "d new": long + "diff --git a/x b/x\n@@ -1 +1 @@\n",
            "e-empty": "",
            "f-module": Special("160000", old),
            "z\n\udce9": "0\n1\n",
        }
    )
    repository = Repository(upstream.path, {"PATH": os.environ["PATH"]})
    found = changes(repository, old, new)
    assert [(change.old and change.old.path, change.path, change.hunks, change.binary) for change in found] == [
        ("a-link", "a-link", (Hunk(1, 2, 1, 1),), False),
        ("b-binary", "b-binary", (), True),
        ("c-mode", "c-mode", (), False),
        ("d old", "d new", (Hunk(20, 0, 21, 2),), False),
        (None, "e-empty", (), False),
        (None, "f-module", (Hunk(0, 0, 1, 1),), False),
        ("z\n\udce9", "z\n\udce9", (Hunk(0, 0, 1, 1),), False),
    ]
    assert changes(repository, new, new) == []
