"""The explorer's routes. None writes to the workspace."""

from dataclasses import replace
from typing import Annotated

from fastapi import FastAPI, Form, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, StreamingResponse
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ...corpus.image_bytes import MAX_BYTES
from ...results.browsing.export import csv_parts
from ...results.browsing.searches import Search
from ...storage.errors import InputError, MemetricsError, RowError
from ..responses import HEADERS, asset, download_headers
from .gallery import gallery_page, neighbours_page
from .jobs import jobs_page
from .meme import meme_page
from .models import matrix_page, models_page
from .site import Site

_ASSETS = {"css": ["style.css", "explorer/explorer.css"], "js": ["live.js", "explorer/explorer.js"]}
_LOOPBACK_NAMES = ["127.0.0.1", "localhost", "*.localhost", "[::1]"]
_KEPT_BY_THE_BROWSER = {"Cache-Control": "private, max-age=86400"}  # the address changes when the picture does

MemeId = Annotated[str, Query(alias="id")]


def make_app(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    # A stranger's page could otherwise read this one, by pointing its own host name at loopback.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=_LOOPBACK_NAMES)

    @app.get("/")
    def gallery(request: Request, page: int = 1) -> Response:
        return gallery_page(site, _search(request), page)

    @app.get("/memes.csv")
    def export(request: Request) -> Response:
        finder = site.finder()
        search = _search(request)
        parts = csv_parts(finder.catalog, search, finder.find(search))
        return StreamingResponse(parts, media_type="text/csv", headers=download_headers("memes.csv"))

    @app.post("/upload")
    def upload(picture: UploadFile, search: Annotated[str, Form()] = "") -> Response:
        asked = Search.parse(QueryParams(search).items())
        image_id = site.keep_upload(picture.file.read(MAX_BYTES + 1))
        searched = replace(asked, picture=image_id, q=asked.words, like="", by="", sort="", order="")
        return RedirectResponse(f"./?{searched.query}", 303, HEADERS)

    @app.get("/uploaded")
    def uploaded(picture: str) -> Response:
        return Response(site.uploaded_jpeg(picture), media_type="image/jpeg", headers=HEADERS)

    @app.get("/picture")
    def picture(meme_id: MemeId, large: bool = False) -> Response:
        return Response(site.jpeg(meme_id, large), media_type="image/jpeg", headers=HEADERS | _KEPT_BY_THE_BROWSER)

    @app.get("/meme")
    def meme(meme_id: MemeId) -> Response:
        return meme_page(site, meme_id)

    @app.get("/neighbours")
    def neighbours(meme_id: MemeId) -> Response:
        return neighbours_page(site, meme_id)

    @app.get("/matrix")
    def matrix(of: str, split: str | None = None) -> Response:
        return matrix_page(site, of, split)

    app.get("/models")(lambda: models_page(site))
    app.get("/jobs")(lambda: jobs_page(site))
    app.get("/explorer.{kind}")(lambda kind: asset(_ASSETS, kind))

    for kind in (MemetricsError, RowError, HTTPException, RequestValidationError):
        app.exception_handler(kind)(lambda _, error: _refusal(site, error))
    return app


def _search(request: Request) -> Search:
    return Search.parse(request.query_params.items())


def _refusal(site: Site, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status = error.status_code
        message = "There is no such page." if error.status_code == 404 else error.detail
    elif isinstance(error, RequestValidationError):
        status = 400
        message = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    elif isinstance(error, RowError):
        status = 404
        message = f"The picture cannot be shown: {error}."
    else:
        status = 400 if isinstance(error, InputError) else 503
        message = str(error)
    return site.page("refusal.html", status, message=message)
