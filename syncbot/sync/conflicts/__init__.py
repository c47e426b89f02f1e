"""Conflicts that stop a walk: settling them by rule or from memory, and handing the rest to a person.

Start with `settle`.
"""
