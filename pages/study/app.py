"""The routes. Pages are plain forms, and link to each other relatively, so they work under any prefix."""

import logging
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from ...corpus.drawing import meme_jpeg, shown_blind
from ...results.studies.desk import Assignment, Desk, Person
from ...results.studies.screens import BadAnswerError, Form, read_answer, tokens_of
from ...results.studies.store import Study
from ...results.studies.words import MOST_ANCHORS
from ...storage.errors import MemetricsError, RowError
from ..templates import FOLDER, render

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16_384
_ASSETS = {"css": ("style.css", "text/css"), "js": ("study/task.js", "text/javascript")}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'self'; script-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PROLIFIC_IDS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
_NO_LINK = "Open the link that you were given to take part. This site needs one cookie."


@dataclass(frozen=True)
class Site:
    study: Study
    desk: Desk
    completion_code: str | None
    consent: list[str]
    address: str

    def links(self) -> dict[str, str]:
        links = {"Progress, for you alone": f"{self.address}/progress?token={self.desk.owner_token}"}
        if self.completion_code:
            ids = "".join(f"&{name}={{{{%{name}%}}}}" for name in _PROLIFIC_IDS)
            links["Prolific's study URL"] = f"{self.address}/prolific?key={self.desk.prolific_key}{ids}"
        invited = [person for person in self.desk.people() if person.invitation]
        return links | {f"Invitation {each.invitation}": f"{self.address}/join?key={each.key}" for each in invited}


async def _form(request: Request) -> Form:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_REQUEST_BYTES:
            raise HTTPException(413, "That request is too large.")
    return parse_qs(body.decode("ascii", "replace"))


Posted = Annotated[Form, Depends(_form)]


def make_app(site: Site) -> FastAPI:
    pages, app = _Pages(site), FastAPI(openapi_url=None)
    shown: list[Callable[..., Response]] = [pages.join, pages.prolific, pages.task, pages.picture, pages.progress]
    for route in shown:
        app.get(f"/{route.__name__}")(route)
    app.get("/")(pages.task)
    app.get("/task.{kind}")(pages.asset)
    app.post("/start")(pages.start)
    app.post("/answer")(pages.answer)
    app.exception_handler(HTTPException)(pages.refusal)
    return app


class _Pages:
    def __init__(self, site: Site) -> None:
        self._site, self._desk = site, site.desk
        self._cookie = f"study-{site.study.name}"  # browsers share cookies between ports
        self._memes = shown_blind(site.study.workspace, site.study.items)
        self._jpeg = lru_cache(1024)(lambda item: meme_jpeg(site.study.workspace, self._memes[item]))

    def join(self, request: Request, key: str = "") -> Response:
        if (person := self._desk.person(key)) is None:
            raise HTTPException(403, "This invitation is not valid. Check that you copied the whole link.")
        return self._admit(request, person)

    def prolific(self, request: Request, key: str = "") -> Response:
        ids = [request.query_params.get(name, "") for name in _PROLIFIC_IDS]
        is_open = self._site.completion_code and _same(key, self._desk.prolific_key)
        if not is_open or not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", each) for each in ids):
            raise HTTPException(403, "This link is incomplete. Open the study from Prolific.")
        person = self._desk.from_prolific(*ids)
        # Other researchers know a participant's id. Only the participant knows this submission's.
        if not (_same(ids[2], person.session_id or "") or _same(request.cookies.get(self._cookie, ""), person.key)):
            raise HTTPException(403, "This Prolific id has already joined the study, in another submission.")
        return self._admit(request, person)

    def _admit(self, request: Request, person: Person) -> Response:
        response, is_https = _to_task(), request.url.scheme == "https" or self._site.address.startswith("https:")
        response.set_cookie(self._cookie, person.key, 30 * 24 * 3600, secure=is_https, httponly=True, samesite="lax")
        return response

    def _person(self, request: Request) -> Person:
        if (person := self._desk.person(request.cookies.get(self._cookie, ""))) is None:
            raise HTTPException(403, _NO_LINK)
        return person

    def task(self, request: Request) -> Response:
        person = self._person(request)
        if assignment := self._desk.current(person):
            return self._screen(assignment)
        has_task = self._desk.has_task_for(person)
        if has_task and not person.consented:
            return self._page("welcome.html", consent=self._site.consent)
        code = self._site.completion_code if person.prolific_pid and person.tasks and not has_task else None
        return self._page("rest.html", person=person, has_task=has_task, code=code)

    def start(self, request: Request, form: Posted) -> Response:
        person = self._person(request)
        if person.consented or form.get("consent"):
            self._desk.start(person)
        return _to_task()

    def answer(self, request: Request, form: Posted) -> Response:
        assignment = self._desk.current(self._person(request))
        # Anything but an answer to their own current screen is a repeat or a stale page, and changes nothing.
        if assignment and [*form.get("screen", ())] == [_name_of_screen(assignment)]:
            try:
                answer = read_answer(assignment.screens[assignment.step], form, self._tokens(assignment))
            except BadAnswerError as error:
                return self._screen(assignment, str(error))
            self._desk.answer(assignment, answer, form.get("seconds", ()))
        return _to_task()

    def _tokens(self, assignment: Assignment) -> list[str]:
        return tokens_of(self._memes[assignment.screens[assignment.step].items[0]]["boxes"])

    def _screen(self, assignment: Assignment, error: str | None = None) -> Response:
        screen = assignment.screens[assignment.step]
        return self._page(
            "meme.html" if screen.kind == "meme" else "tuple.html",
            422 if error else 200,
            error=error,
            assignment=assignment,
            screen=screen,
            name=_name_of_screen(assignment),
            captions=[" ".join(tokens_of(self._memes[item]["boxes"])) for item in screen.items],
            tokens=self._tokens(assignment),
            most_anchors=MOST_ANCHORS,
        )

    def picture(self, request: Request, screen: str = "", place: str = "") -> Response:
        assignment = self._desk.current(self._person(request))
        items = (
            assignment.screens[assignment.step].items if assignment and screen == _name_of_screen(assignment) else []
        )
        if (item := {str(number): item for number, item in enumerate(items)}.get(place)) is None:
            raise HTTPException(404, "That picture is not on your current screen.")
        try:
            return Response(self._jpeg(item), media_type="image/jpeg", headers=_HEADERS)
        except (RowError, MemetricsError) as error:
            log.warning("Cannot draw the meme %r: %s", item, error)
            raise HTTPException(503, "The picture cannot be shown now.") from None

    def progress(self, token: str = "") -> Response:
        if not _same(token, self._desk.owner_token):
            raise HTTPException(403, "This page needs the owner's link, which the server prints when it starts.")
        site = self._site
        return self._page(
            "progress.html",
            name=site.study.name,
            counts=site.desk.counts(),
            people=site.desk.people(),
            links=site.links(),
        )

    def asset(self, kind: str) -> Response:
        if kind not in _ASSETS:
            raise HTTPException(404, "There is no such page.")
        file, media_type = _ASSETS[kind]
        return Response((FOLDER / file).read_bytes(), media_type=media_type, headers={"Cache-Control": "max-age=600"})

    def refusal(self, request: Request, error: HTTPException) -> Response:
        return self._page("refusal.html", error.status_code, message=error.detail)

    def _page(self, template: str, status: int = 200, **values: Any) -> Response:
        return HTMLResponse(render(f"study/{template}", **values), status, _HEADERS)


def _name_of_screen(assignment: Assignment) -> str:
    return f"{assignment.id}-{assignment.step}"


def _to_task() -> Response:
    return RedirectResponse("task", 303, _HEADERS)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
