"""What `.ci/install-tools` put under .tools/."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def installed(name):
    path = ROOT / ".tools" / name
    assert path.exists(), f"{path} is missing. Run .ci/install-tools."
    return path
