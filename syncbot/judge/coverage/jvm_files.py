"""Which source file a report means by a package and a file name, as Java's, Kotlin's and Scala's tools write them.

The folders need not spell the package, and several modules may have the same package and name. So the `package` lines
give the candidates, and the report's groups, its place and its other files choose among them.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from syncbot.judge.coverage.paths import ReadFiles, fold
from syncbot.model.coverage import RawReport

SUFFIXES = (".java", ".kt", ".scala", ".groovy")
_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PACKAGE = re.compile(rb"[ \t]*+package[ \t]++(?!object\b)([^\s;{:]++)")
# Scala may spread a package's name over several lines in a row, each with its own `package`.
_PACKAGE_LINES = re.compile(rb"(?:^|\xef\xbb\xbf)(?:%b[\s;]*+)+" % _PACKAGE.pattern, re.MULTILINE)
_PARENT = re.compile(rb"<parent>.*?(?:</parent>|\Z)", re.DOTALL)
_MAVEN_NAMES = re.compile(rb"<artifactId>([^<]*)<"), re.compile(rb"<name>([^<]*)<")


class _Source(NamedTuple):
    path: str
    root: str
    """The folder that its package starts from, if its folders spell that. Else its own folder."""
    module: str
    """The folder that holds `src`."""


def by_package(
    raw: RawReport, keys: Iterable[str], tracked: Collection[str], read: ReadFiles, anchors: Sequence[str]
) -> dict[str, str | None]:
    """The file for each of `keys` that the sources speak of. None if it is none of ours, or could be several."""
    paths = {key: raw.path_of(key) for key in keys if key.endswith(SUFFIXES)}
    if not paths:
        return {}
    candidates = _candidates(paths, tracked, read)
    choice = _Choice(raw, candidates, _module_names(candidates.values(), read), anchors)
    chosen = {key: choice.narrow(key) for key in candidates}
    claims = defaultdict(list)
    for key, sources in chosen.items():
        if len(sources) == 1:
            claims[sources[0]].append(key)
    files: dict[str, str | None] = dict.fromkeys(candidates)
    for source, claimants in claims.items():
        files |= dict.fromkeys(choice.rightful(source, claimants), source.path)
    return files


def _candidates(paths: Mapping[str, str], tracked: Collection[str], read: ReadFiles) -> dict[str, list[_Source]]:
    names = set(map(posixpath.basename, paths.values()))
    namesakes = [path for path in tracked if posixpath.basename(path) in names]
    declared = {path: _declared_package(text) for path, text in read(namesakes)}
    index = defaultdict(list)
    for path in namesakes:
        for package in _possible_packages(path, declared.get(path, "")):
            index[posixpath.join(package, posixpath.basename(path))].append(_source(path, package))
    in_a_package = {posixpath.basename(path) for path, package in declared.items() if package}
    return {key: index[path] for key, path in paths.items() if index[path] or posixpath.basename(path) in in_a_package}


def _declared_package(text: bytes) -> str:
    lines = _PACKAGE_LINES.search(_COMMENT.sub(b"", text))
    name = b".".join(_PACKAGE.findall(lines[0])) if lines else b""
    return name.decode(errors="replace").replace("`", "").replace(".", "/")


def _possible_packages(path: str, declared: str) -> list[str]:
    if declared:
        return [declared]
    folders = posixpath.dirname(path).replace(".", "/").split("/")
    return list(dict.fromkeys("/".join(folders[start:]) for start in range(len(folders) + 1)))


def _source(path: str, package: str) -> _Source:
    root = f"/{posixpath.dirname(path)}".removesuffix(f"/{package}") + "/"
    module = root.rpartition("/src/")[0] if "/src/" in root else root
    return _Source(path, root, module.strip("/"))


def _module_names(candidates: Iterable[list[_Source]], read: ReadFiles) -> dict[str, set[str]]:
    """What a report may call each module: the end of its path, or a name in its `pom.xml`."""
    names = {}
    for module in {source.module for sources in candidates for source in sources}:
        folders = module.split("/")
        names[module] = {_plain("/".join(folders[start:])) for start in range(len(folders))}
    for path, text in read([posixpath.join(module, "pom.xml") for module in names]):
        found = filter(None, (name.search(_PARENT.sub(b"", text)) for name in _MAVEN_NAMES))
        names[posixpath.dirname(path)] |= {_plain(name[1].decode(errors="replace")) for name in found}
    return names


def _plain(name: str) -> str:
    """Makes Gradle's `:libs:pump`, Maven's `libs-pump` and the folder `libs/pump` the same."""
    return "-".join(re.findall(r"[^\W_]+", fold(name)))


class _Choice:
    def __init__(
        self,
        raw: RawReport,
        candidates: Mapping[str, list[_Source]],
        names: Mapping[str, set[str]],
        anchors: Sequence[str],
    ) -> None:
        self.raw = raw
        self.candidates = candidates
        self.names = names
        self.anchors = anchors
        self.sure_roots: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        """For each group, where its files with only one candidate lie."""
        self.sure_modules: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        for key, sources in candidates.items():
            if len(sources) == 1:
                self.sure_roots[self._groups(key)].add(sources[0].root)
                self.sure_modules[self._groups(key)].add(sources[0].module)

    def narrow(self, key: str) -> list[_Source]:
        sources = self.candidates[key]
        for clue in self._clues(self._groups(key)):
            if len(sources) < 2:
                break
            sources = list(filter(clue, sources)) or sources
        if len({source.module for source in sources}) > 1:
            return sources
        # Within a module, tests and variants of a build may repeat a name.
        sources = [source for source in sources if source.root in self.sure_roots[self._groups(key)]] or sources
        return [source for source in sources if "/src/main/" in source.root] or sources

    def rightful(self, source: _Source, claimants: list[str]) -> list[str]:
        """Of several groups that lead to one file, those that name its module. Another's may be generated code."""
        if len(claimants) == 1:
            return claimants
        naming = [key for key in claimants if any(self._is_named(group)(source) for group in self._groups(key))]
        return naming or [key for key in claimants if len(self.candidates[key]) == 1]

    def _clues(self, groups: tuple[str, ...]) -> Iterator[Callable[[_Source], bool]]:
        """The strongest first."""
        yield from map(self._is_named, reversed(groups))
        if not groups:
            yield from map(_is_under, reversed(self.anchors))
            yield self._is_named(self.raw.title)
        # Under several `<source>` folders, one entry may stand for a file in each.
        if len(self.raw.sources) < 2:
            yield lambda source: source.module in self.sure_modules[groups]

    def _is_named(self, name: str) -> Callable[[_Source], bool]:
        plain = _plain(name)
        return lambda source: bool(plain) and plain in self.names[source.module]

    def _groups(self, key: str) -> tuple[str, ...]:
        return self.raw.groups.get(key, ())


def _is_under(folder: str) -> Callable[[_Source], bool]:
    return lambda source: fold(source.path).startswith(folder)
