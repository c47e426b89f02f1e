"""Random histories against a model that knows every line by a name, so it needs no merge to know the right tree.

`python -m tests.sync.model FIRST COUNT` plays that many seeds, and `make test` plays a few.
"""
