"""Seeded stories against a model that knows every line by a name, so it needs no merge to know the right answer."""

import random

import pytest

from tests.support.rig import PENDING, fates, press

FILES, SLOTS = 3, 5


class Project:
    """Functions of five lines, spread over files. Upstream edits their first line, and patches edit the third."""

    def __init__(self):
        self.layout = {f"file{n}.py": [f"f{n}_{slot}" for slot in range(SLOTS)] for n in range(FILES)}
        self.heads = {name: 0 for names in self.layout.values() for name in names}
        self.bodies = {}

    def render(self, patched):
        bodies = self.bodies | patched
        return {path: "".join(self._function(name, bodies) for name in names) for path, names in self.layout.items()}

    def _function(self, name, bodies):
        body = bodies.get(name, "plain")
        return f"def {name}(v{self.heads[name]}):\n  a_{name}()\n  {body}_{name}()\n  b_{name}()\n  c_{name}()\n\n"


def write(repo, files, message):
    return repo.commit(dict.fromkeys(repo.files()) | files, message)


def play(rig, seed, strategy, rounds):
    chance, project, patched, expected, owners = random.Random(seed), Project(), {}, {}, {}
    rig.begin(project.render({}), strategy=strategy)
    for round_ in range(rounds):
        for number in range(chance.randrange(3)):
            name, subject = chance.choice(list(project.heads)), f"patch{round_}x{number}"
            if name in owners:
                expected[owners[name]] = "superseded"
            patched[name], owners[name], expected[subject] = subject, subject, "alive"
            write(rig.fork, project.render(patched), subject)
        steps = chance.randint(1, 4)
        for step in range(steps):
            path = chance.choice(list(project.layout))
            action = chance.choice(["edit", "rename", "move", "take"])
            if action == "rename":
                project.layout[f"file{round_}x{step}.py"] = project.layout.pop(path)
            elif action == "move" and len(project.layout[path]) > 3:
                other = chance.choice([each for each in project.layout if each != path])
                project.layout[other].append(project.layout[path].pop(chance.randrange(len(project.layout[path]))))
            elif action == "take" and patched:
                name = chance.choice(list(patched))
                project.bodies[name], expected[owners.pop(name)] = patched.pop(name), "upstreamed"
                project.heads[name] += 1
            else:
                project.heads[chance.choice(project.layout[path])] += 1
            write(rig.upstream, project.render({}), f"Step {round_}.{step}")

        prepared = rig.propose()

        assert (prepared.advance.blocker, prepared.advance.remaining, len(prepared.advance.taken)) == (None, 0, steps)
        told = {subject: "alive" if fate in ("intact", "moved") else fate for subject, fate in fates(prepared).items()}
        assert told == expected
        assert {path: rig.fork.read(path, PENDING) for path in rig.fork.files(PENDING)} == project.render(patched)
        press(rig.fork, *chance.choice([("merge", "Merge"), ("squash", None), ("squash", "Update")]))
    assert rig.prepare().candidate is None


@pytest.mark.parametrize(("seed", "strategy"), list(enumerate(["merge", "squash", "rebase", "replay"])))
def test_the_fork_is_always_upstream_with_its_living_patches(rig, seed, strategy):
    play(rig, seed, strategy, rounds=4)
