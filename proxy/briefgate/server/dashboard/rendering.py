"""Templates to responses. A page carries its own style and script, and may load nothing else."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.responses import HTMLResponse

from briefgate.core.text import storable

if TYPE_CHECKING:
    import jinja2

HOME = "/briefgate/"

_TEMPLATES = Path(__file__).with_name("templates")


def render(name: str, values: dict[str, Any], status: int = 200) -> HTMLResponse:
    html = _environment().get_template(f"{name}.html").render(values)
    return HTMLResponse(storable(html), status, _headers())


def render_content(name: str, values: dict[str, Any]) -> str:
    """The part of a page that is kept current."""
    template = _environment().get_template(f"{name}.html")
    return storable(str(template.make_module(values | {"content_only": True})))


def compact(number: float) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}" if number < 999e9 else f"{number / size:,.0f}{unit}"
    return f"{number:.0f}"


def _moment(value: float | str | datetime) -> datetime:
    if isinstance(value, str):
        return datetime.fromisoformat(value)
    return value if isinstance(value, datetime) else datetime.fromtimestamp(value, UTC)


@cache
def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


@cache
def _headers() -> dict[str, str]:
    def allow(name: str) -> str:
        digest = hashlib.sha256(_asset(name).encode()).digest()
        return f"'sha256-{base64.b64encode(digest).decode()}'"

    return {
        "content-security-policy": (
            f"default-src 'none'; style-src {allow('style.css')}; script-src {allow('live.js')}; "
            "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
            "frame-ancestors 'none'"
        ),
        "cache-control": "no-store",
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
    }


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    environment.globals.update(home=HOME, asset=_asset)
    environment.filters.update(compact=compact, moment=_moment, commas="{:,}".format)
    return environment
