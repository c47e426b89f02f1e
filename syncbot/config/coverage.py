"""The `coverage` section."""

from syncbot.config.section import Section, Strings


class CoverageSettings(Section):
    ignore: Strings = ()
