"""OpenCover XML, as written by OpenCover, coverlet and AltCover."""

from collections import defaultdict
from dataclasses import dataclass, field

from syncbot.formats.coverage.markup import Attributes, Walker
from syncbot.formats.coverage.recorder import MAX_FILES, MAX_PATH, Recorder, Unreadable, branching, named, quoted, ran
from syncbot.model.coverage import HIT, MISS, Mark

_HIDDEN = 0xFEEFEE
"""The line number that .NET's compilers give to code with no source."""
_MAX_POINTS = 2_000_000


@dataclass
class _File:
    lines: list[tuple[int, Mark]] = field(default_factory=list)
    arcs: defaultdict[int, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))


class OpenCover:
    """A file's methods may be anywhere in its module, so files are recorded when the module ends."""

    def __init__(self, walker: Walker, recorder: Recorder) -> None:
        self.walker = walker
        self.recorder = recorder
        self.paths: dict[str, str] = {}
        self.files: defaultdict[str, _File] = defaultdict(_File)
        self.method_file = ""
        self.points = 0

    def start(self, tag: str, attributes: Attributes) -> None:
        self.walker.depth += 1
        if tag == "SequencePoint":
            self._statement(attributes)
        elif tag == "BranchPoint" and "sl" in attributes:
            arcs = self._file_of(attributes).arcs[int(attributes["sl"])]
            arcs[str(len(arcs))] = ran(attributes["vc"])
        elif tag == "Method":
            self.method_file = ""
        elif tag == "FileRef":
            self.method_file = attributes["uid"]
        elif tag == "File":
            self.paths[attributes["uid"]] = attributes["fullPath"][: MAX_PATH + 1]
            if len(self.paths) > MAX_FILES:
                raise Unreadable(f"lists more than {MAX_FILES:,} files, the limit for a report")

    def end(self, tag: str) -> None:
        self.walker.depth -= 1
        if tag == "Module":
            for uid, file in self.files.items():
                self._record(uid, file)
            self.files.clear()
            self.points = 0

    def _statement(self, attributes: Attributes) -> None:
        if (number := int(attributes["sl"])) == _HIDDEN:
            return
        mark = HIT if ran(attributes["vc"]) else MISS
        if exits := int(attributes.get("bec", 0)):
            mark = branching(min(int(attributes["bev"]), exits), exits)
        self._file_of(attributes).lines.append((number, mark))

    def _file_of(self, point: Attributes) -> _File:
        self.points += 1
        if self.points > _MAX_POINTS:
            raise Unreadable(f"has more than {_MAX_POINTS:,} statements and branches in one module")
        uid = point.get("fileid", "0")
        if uid not in self.paths:
            uid = self.method_file
        if uid not in self.paths:
            raise Unreadable(f"has lines of the file {quoted(point.get('fileid', uid))}, which it does not list")
        return self.files[uid]

    def _record(self, uid: str, file: _File) -> None:
        self.recorder.open(self.paths[uid], "opencover")
        for number, mark in file.lines:
            # A statement only counts its branches. Branch points also say which were taken, so shards can be united.
            arcs = file.arcs.pop(number, None)
            if arcs:
                self.recorder.add(number, named(arcs, "opencover:"))
            elif number not in self.recorder.marks or not self.recorder.marks[number].arcs:
                self.recorder.add(number, mark)
        self.recorder.close()
