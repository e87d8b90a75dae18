"""Pages that stand alone: style and script are inside, and the browser is told to load nothing else."""

import base64
import hashlib
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from vsumbench.core.errors import require_extra

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).parent / "templates"


def environment() -> "Environment":
    require_extra("report", "jinja2")
    import jinja2
    from markupsafe import Markup

    def words(text: str) -> Markup:
        """A browser would also break a line at each hyphen, as in --split or DR-DSN.

        Only such words get a box: boxes are laid out from left to right, whatever the script of their text.
        """
        box = Markup('<span class="word">{}</span>')
        return Markup(" ").join(
            box.format(pieces(w)) if "-" in w and w.isascii() else pieces(w) for w in text.split(" ")
        )

    def pieces(text: str) -> Markup:
        """Lets a URL, a signature or a one-word label break between its parts."""
        return Markup("<wbr>").join(re.split(r"(?<=[|/,=])|(?=@\S*$)", text))

    script = (TEMPLATES / "page.js").read_text(encoding="utf-8")
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters["decimals"] = lambda value: f"{value:z.3f}"
    made.filters |= {"words": words, "pieces": pieces, "quoted": shlex.quote}
    made.globals |= {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return made
