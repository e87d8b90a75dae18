"""Pages that stand alone: style and script are inside, and the browser is told to load nothing else."""

import base64
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from vsumbench.core.errors import require_extra

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).parent / "templates"


def environment(script: str = "") -> "Environment":
    require_extra("report", "jinja2")
    import jinja2

    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters["figure"] = lambda value: f"{value:z.3f}"
    made.globals |= {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return made
