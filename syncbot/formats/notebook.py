"""A Jupyter notebook's cells, without execution counts, ids and metadata.

nbformat would add schema validation, which turns away notebooks that Jupyter opens, and half a second of imports.
"""

import base64
import json
import re
from itertools import groupby
from typing import Any, get_args

from syncbot.errors import BadInput
from syncbot.model.notebooks import Cell, ImageType, Output, Picture
from syncbot.process.ansi import without_ansi

MAX_CELLS = 2000


def read_notebook(data: bytes) -> list[Cell]:
    """Raises `BadInput` with a few words on why it cannot be read."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        raise BadInput("it is not valid JSON") from None
    cells = document.get("cells") if isinstance(document, dict) else None
    if not isinstance(cells, list):
        raise BadInput("it is not a notebook of format 4")
    if len(cells) > MAX_CELLS:
        raise BadInput(f"it has more than {MAX_CELLS:,} cells")
    try:
        return [_cell(cell) for cell in cells]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise BadInput("one of its cells is malformed") from None


def _cell(cell: dict[str, Any]) -> Cell:
    outputs = [_output(output) for output in cell.get("outputs") or ()]
    attachments = [_shown(bundle) for bundle in (cell.get("attachments") or {}).values()]
    joined: list[Output] = []
    for is_text, run in groupby(filter(None, outputs + attachments), lambda output: isinstance(output, str)):
        # Where a stream is cut into pieces depends on timing, so it is noise.
        pieces = list(run)
        joined += ["".join(map(str, pieces))] if is_text else pieces
    return Cell(_text(cell["cell_type"]), _text(cell.get("source", "")), tuple(joined))


def _output(output: dict[str, Any]) -> Output:
    match output.get("output_type"):
        case "stream":
            return without_ansi(_text(output.get("text", "")))
        case "error":
            # A traceback names execution counts and temporary files.
            return f"{_text(output.get('ename', ''))}: {_text(output.get('evalue', ''))}\n"
        case _:
            return _shown(output.get("data") or {})


def _shown(bundle: dict[str, Any]) -> Output:
    """A picture if there is one, else text. HTML and scripts are only ever their source."""
    for media_type in get_args(ImageType):
        if media_type in bundle:
            text = _text(bundle[media_type])
            is_text = media_type == "image/svg+xml" and text.lstrip().startswith("<")
            return Picture(media_type, text.encode() if is_text else base64.b64decode(text))
    plain = _text(bundle.get("text/plain", ""))
    # `<IPython.core.display.HTML object>` would hide every change to the HTML beside it.
    others = [_text(value) for key, value in bundle.items() if key != "text/plain" and not key.endswith("json")]
    says_nothing = not plain or re.fullmatch(r"<[\w.]+ (?:object|at 0x\w+)>", plain)
    text = others[0] if says_nothing and others else plain
    return without_ansi(text).rstrip("\n") + "\n" if text else ""


def _text(value: Any) -> str:
    return "".join(value).replace("\r\n", "\n")
