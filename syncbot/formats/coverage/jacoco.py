"""JaCoCo XML."""

from syncbot.formats.coverage.markup import Attributes, Walker
from syncbot.formats.coverage.recorder import Recorder, Unreadable, branching, quoted
from syncbot.model.coverage import HIT, MISS, Mark


class Jacoco:
    def __init__(self, walker: Walker, recorder: Recorder) -> None:
        self.walker = walker
        self.recorder = recorder
        self.groups: list[str] = []
        self.package = ""
        recorder.title = walker.root_attributes.get("name", "")

    def start(self, tag: str, attributes: Attributes) -> None:
        self.walker.depth += 1
        if tag == "line":
            self.recorder.add(int(attributes["nr"]), self._mark(attributes))
        elif tag == "sourcefile":
            self.recorder.open(f"{self.package}/{attributes['name']}".lstrip("/"), "jacoco", self.groups)
        elif tag == "package":
            self.package = attributes["name"]
        elif tag == "group":
            self.groups.append(attributes.get("name", ""))

    def end(self, tag: str) -> None:
        self.walker.depth -= 1
        if tag == "group":
            self.groups.pop()

    def _mark(self, line: Attributes) -> Mark:
        taken, missed = int(line.get("cb", 0)), int(line.get("mb", 0))
        if taken or missed:
            return branching(taken, taken + missed)
        if "ci" not in line and "mi" not in line:
            raise Unreadable(
                f"does not say which lines of {quoted(self.recorder.path)} ran: they have no `ci` or `mi`",
                "gcovr writes its JaCoCo reports so. Use its Cobertura or LCOV: `--cobertura` or `--lcov`.",
            )
        return HIT if int(line.get("ci", 0)) > 0 else MISS
