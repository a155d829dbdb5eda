"""Pages in one file, which may load nothing and run only their own script."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_FOLDER = Path(__file__).with_name("pages")
_TEMPLATES = Environment(loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def render_page(name: str, **values: object) -> str:
    own = _FOLDER / f"{name}.js"
    script = own.read_text(encoding="utf-8") if own.exists() else ""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _TEMPLATES.get_template(f"{name}.html").render(script=script, script_digest=digest, **values)
