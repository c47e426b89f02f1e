"""JaCoCo XML."""

from syncbot.formats.coverage.markup import Attributes, Walker
from syncbot.formats.coverage.recorder import Recorder, branching
from syncbot.model.coverage import HIT, MISS


class Jacoco:
    def __init__(self, walker: Walker, recorder: Recorder) -> None:
        self.walker = walker
        self.recorder = recorder
        self.package = ""

    def start(self, tag: str, attributes: Attributes) -> None:
        self.walker.depth += 1
        if tag == "line":
            taken, missed = int(attributes.get("cb", 0)), int(attributes.get("mb", 0))
            plain = HIT if int(attributes.get("ci", 0)) > 0 else MISS
            self.recorder.add(int(attributes["nr"]), branching(taken, taken + missed) if taken or missed else plain)
        elif tag == "sourcefile":
            self.recorder.open(f"{self.package}/{attributes['name']}".lstrip("/"), "jacoco")
        elif tag == "package":
            self.package = attributes["name"]

    def end(self, tag: str) -> None:
        self.walker.depth -= 1
