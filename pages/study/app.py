"""The routes. Pages are plain forms, and link to each other relatively, so they work under any prefix."""

import logging
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from ...results.studies.desk import Assignment
from ...results.studies.people import Person
from ...results.studies.screens import BadAnswerError, Form, read_answer
from ...results.studies.words import MOST_ANCHORS
from ...storage.errors import MemetricsError, RowError
from ..responses import HEADERS, asset, page
from .memes import Memes
from .owner import OwnerPages
from .site import Site
from .visitors import Visitors, tag_of, to_task

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 16_384
_ASSETS = {"css": ["style.css"], "js": ["study/task.js", "live.js"]}


async def _form(request: Request) -> Form:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise HTTPException(413, "That request is too large.")
    return parse_qs(body.decode("ascii", "replace"))


Posted = Annotated[Form, Depends(_form)]


def make_app(site: Site, prefix: str = "") -> FastAPI:
    """A proxy may pass the `prefix` of the site's address on, or strip it."""
    app = FastAPI(openapi_url=None, root_path=prefix, redirect_slashes=False)
    visitors = Visitors(site)
    owner = OwnerPages(site)
    pages = _Pages(site, visitors)
    app.get("/join")(visitors.join)
    app.get("/prolific")(visitors.prolific)
    app.get("/")(pages.task)
    app.get("/task")(pages.task)
    app.get("/picture")(pages.picture)
    app.post("/start")(pages.start)
    app.post("/decline")(pages.decline)
    app.get("/declined")(pages.declined)
    app.post("/answer")(pages.answer)
    app.get("/progress")(owner.progress)
    app.get("/to-pay.csv")(owner.to_pay)
    app.get("/annotators.csv")(owner.annotators)
    app.get("/task.{kind}")(lambda kind: asset(_ASSETS, kind))
    app.exception_handler(HTTPException)(_refusal)
    return app


def _refusal(_: Request, error: HTTPException) -> Response:
    return page("study/refusal.html", error.status_code, message=error.detail)


class _Pages:
    """What annotators see."""

    def __init__(self, site: Site, visitors: Visitors) -> None:
        self._site = site
        self._desk = site.desk
        self._visitors = visitors
        self._sent: dict[str, set[str]] = {}  # by assignment, the memes whose pictures went out

    def task(self, request: Request) -> Response:
        person = self._desk.note_return(self._visitors.visitor(request))
        assignment = self._desk.current(person)
        if assignment:
            return self._screen(person, assignment)
        has_task = self._desk.has_task_for(person)
        if has_task and not person.consented:
            return self._page("welcome.html", person)
        if person.has_finished or (person.tasks and not has_task):
            person = self._desk.people.finish(person)
        return self._page("rest.html", person, has_task=has_task, was_cut_short=self._desk.was_cut_short(person))

    def _page(self, template: str, person: Person, status: int = 200, **values: Any) -> Response:
        terms = self._desk.terms
        return page(
            f"study/{template}",
            status,
            person=person,
            tag=tag_of(person),
            terms=terms,
            quota=self._desk.people.quota(person) or 1,
            code=terms.completion_code if person.has_finished else None,
            **values,
        )

    def start(self, request: Request, form: Posted) -> Response:
        person = self._visitors.visitor(request)
        if person.consented or form.get("consent"):
            person = self._desk.people.consent(person)
            self._desk.start(person)
        return self._visitors.admit(request, person)

    def decline(self, request: Request) -> Response:
        person = self._visitors.visitor(request)
        if person.consented:
            return to_task(person)
        address = "declined?prolific=1" if person.prolific_pid else "declined"
        return self._visitors.forget(RedirectResponse(address, 303, HEADERS), person)

    def declined(self, prolific: str = "") -> Response:
        return page("study/declined.html", is_from_prolific=prolific)

    def answer(self, request: Request, form: Posted) -> Response:
        person = self._desk.note_return(self._visitors.visitor(request))
        assignment = self._desk.current(person)
        memes = self._site.memes
        # Anything but an answer to their own current screen is a repeat or a stale page, and changes nothing.
        if assignment and [*form.get("screen", ())] == [_name_of_screen(assignment, memes)]:
            try:
                self._require_pictures(assignment, form)
                answer = read_answer(assignment.screen, form, memes.words(assignment.screen.items[0]))
            except BadAnswerError as error:
                return self._screen(person, assignment, str(error))
            self._desk.answer(assignment, answer, form.get("seconds", ()))
        return to_task(person)

    def _require_pictures(self, assignment: Assignment, form: Form) -> None:
        """The page's script says when it has seen every picture load. Without its word, each must have been sent."""
        if [*form.get("pictures", ())] == ["loaded"]:
            return
        if not self._sent.get(assignment.id, set()).issuperset(assignment.screen.items):
            raise BadAnswerError("A picture did not load. Reload the page, and answer when you can see every meme.")

    def _screen(self, person: Person, assignment: Assignment, error: str | None = None) -> Response:
        screen = assignment.screen
        memes = self._site.memes
        self._sent.pop(assignment.id, None)
        is_single = screen.kind == "meme"
        return self._page(
            "meme.html" if is_single else "tuple.html",
            person,
            422 if error else 200,
            error=error,
            assignment=assignment,
            screen=screen,
            name=_name_of_screen(assignment, memes),
            memes=memes,
            most_anchors=MOST_ANCHORS,
        )

    def picture(self, request: Request, screen: str = "", place: str = "") -> Response:
        assignment = self._desk.current(self._visitors.visitor(request))
        memes = self._site.memes
        items = assignment.screen.items if assignment else []
        item = {str(number): item for number, item in enumerate(items)}.get(place)
        if not assignment or screen != _name_of_screen(assignment, memes) or item is None:
            raise HTTPException(404, "That picture is not on your current screen.")
        try:
            jpeg = memes.picture(item).jpeg
        except (RowError, MemetricsError) as error:
            log.warning("Cannot draw the meme %r: %s", item, error)
            self._site.undrawable[item] = str(error)
            raise HTTPException(503, "The picture cannot be shown now.") from None
        self._site.undrawable.pop(item, None)
        self._sent.setdefault(assignment.id, set()).add(item)
        return Response(jpeg, media_type="image/jpeg", headers=HEADERS)


def _name_of_screen(assignment: Assignment, memes: Memes) -> str:
    """It changes when a meme on the screen is corrected, so an answer is never taken for one on the new words."""
    return f"{assignment.id}-{assignment.step}-{memes.version(assignment.screen.items)}"
