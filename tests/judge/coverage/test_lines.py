from hypothesis import given, settings
from hypothesis import strategies as st

from syncbot.judge.coverage.lines import LineMap, edited_statements, indirect_change
from syncbot.model.history import Entry, FileChange, Hunk
from tests.support.coverage import measured

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
ENTRY = Entry("a.py", "100644", "0" * 40)
# So many lines kept, so many removed, so many added.
edits = st.lists(st.tuples(st.integers(1, 3), st.integers(0, 2), st.integers(0, 2)), max_size=5)


def play(script, keep_first):
    """The hunks of an edit, and the new file as the old number of each line, or None for an added one."""
    hunks, new, old_length = [], [], 0
    for step, (kept, removed, added) in enumerate(script):
        kept = kept if step or keep_first else 0
        new += range(old_length + 1, old_length + kept + 1)
        old_length += kept
        if removed or added:
            hunks.append(Hunk(old_length + bool(removed), removed, len(new) + bool(added), added))
        old_length += removed
        new += [None] * added
    return hunks, [*new, old_length + 1], old_length + 1


@seeded
@given(edits, st.booleans())
def test_every_kept_line_is_followed_and_every_removed_one_is_not(script, keep_first):
    hunks, new, old_length = play(script, keep_first)
    numbers = range(1, old_length + 1)
    assert list(map(LineMap(hunks), numbers)) == [new.index(old) + 1 if old in new else None for old in numbers]


@seeded
@given(edits, st.booleans(), st.randoms(use_true_random=False))
def test_indirect_changes_are_exactly_the_kept_lines_whose_state_differs(script, keep_first, random):
    hunks, new, old_length = play(script, keep_first)
    before, after = random.choices("hmp.", k=old_length), random.choices("hmp.", k=len(new))
    found = indirect_change("a.py", measured(before), measured(after), FileChange(ENTRY, ENTRY, tuple(hunks)))
    expected = [number for number, old in enumerate(new, 1) if old and before[old - 1] != after[number - 1]]
    assert (found.lines if found else []) == expected


def test_indirect_changes_are_sorted_by_direction():
    found = indirect_change("a.py", measured("hhp.mp.hb"), measured("mpmmhhh.h"), None)
    assert (found.lost, found.gained, found.dropped) == ((1, 2, 3, 4), (5, 6, 7), (8,))


def test_an_edit_belongs_to_the_statement_around_it():
    source = "a = f(\n    1,\n    # why\n    2,\n)\nif a:\n    b = '''\n'''\nc = (\n"

    def edited(hunk):
        return edited_statements(source, FileChange(ENTRY, ENTRY, (hunk,)))

    assert edited(Hunk(4, 1, 4, 1)) == {1}
    assert edited(Hunk(8, 1, 8, 1)) == {7}
    assert edited(Hunk(3, 1, 2, 0)) == {1}, "an argument was removed"
    assert edited(Hunk(3, 1, 3, 1)) == set(), "only a comment"
    assert edited(Hunk(6, 1, 5, 0)) == set(), "removed between statements"
