"""The README and the example say true things."""

import re
import runpy
from pathlib import Path

import pytest

import jaxweave as nnx

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_tour_runs():
    pytest.importorskip("optax")
    blocks = re.findall(r"^```python\n(.*?)^```", README, re.DOTALL | re.MULTILINE)
    assert len(blocks) > 3
    exec(compile("\n".join(blocks), "README.md", "exec"), {"__name__": "readme"})


def test_the_readme_lists_every_public_name():
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", README))))
    assert {
        name for name in nnx.__all__ if not getattr(getattr(nnx, name), "__module__", "").startswith("jax.")
    } <= listed


def test_the_example_reaches_its_accuracy_and_restores_it(tmp_path):
    pytest.importorskip("optax")
    trained, restored = runpy.run_path(str(ROOT / "examples" / "spirals.py"))["main"](tmp_path / "model.npz")
    assert restored == trained >= 0.97
