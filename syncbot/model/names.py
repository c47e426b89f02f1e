"""Short, stable names for values."""

import hashlib
import json
import re


def digest(value: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(name: str) -> str:
    """Safe as the name of a folder or an artifact, and different for each `name`."""
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:48]
    return f"{words or 'x'}-{digest(name)[:6]}"
