"""What the study's site and the explorer answer with. A page may load nothing but their own files."""

from collections.abc import Mapping
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from .templates import FOLDER, render

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}


def page(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(render(template, **values), status, HEADERS)


def asset(files: Mapping[str, list[str]], kind: str) -> Response:
    """Returns a site's style sheets or its scripts, as one file."""
    if kind not in files:
        raise HTTPException(404, "There is no such page.")
    content = b"".join((FOLDER / file).read_bytes() for file in files[kind])
    return Response(content, media_type=_MEDIA_TYPES[kind], headers={"Cache-Control": "max-age=600"})


def download_headers(name: str) -> dict[str, str]:
    return HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
