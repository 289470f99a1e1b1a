"""Who a visitor is. Until they consent, a Prolific participant's ids are only in their own browser.

Several people may share a browser. So each has a cookie, and every address carries the tag of the one that is meant.
"""

import re
from collections.abc import Sequence

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from ...results.studies.people import People, Person
from ...storage.workspace import digest
from ..responses import HEADERS
from .site import PROLIFIC_IDS, Site, is_secret

_COOKIE_SECONDS = 30 * 24 * 3600


class Visitors:
    def __init__(self, site: Site) -> None:
        self._site = site

    @property
    def _people(self) -> People:
        return self._site.desk.people

    def _cookie_name(self, tag: str) -> str:
        return f"study-{self._site.study.name}~{tag}"  # browsers share cookies between ports

    def _cookies(self, request: Request, tag: str = "") -> list[str]:
        """Returns the cookie with this tag, or without a tag, all of this study's."""
        return [value for name, value in request.cookies.items() if name.startswith(self._cookie_name(tag))]

    def join(self, request: Request, key: str = "") -> Response:
        person = self._people.with_key(key)
        if person is None:
            raise HTTPException(403, "This invitation is not valid. Check that you copied the whole link.")
        return self.admit(request, person)

    def prolific(self, request: Request, key: str = "") -> Response:
        ids = [request.query_params.get(name, "") for name in PROLIFIC_IDS]
        return self.admit(request, self._participant(request, key, ids))

    def visitor(self, request: Request) -> Person:
        cookies = self._cookies(request, request.query_params.get("as", ""))
        if len(cookies) > 1:
            raise HTTPException(403, "Several people's links were opened in this browser. Open your own link again.")
        key, *ids = "".join(cookies).split(".")
        person = self._participant(request, key, ids) if ids else self._people.with_key(key)
        if person is None:
            raise HTTPException(403, "Open the link that you were given to take part. This site needs one cookie.")
        return person

    def admit(self, request: Request, person: Person) -> Response:
        """Sends them to their task, with the cookie that tells who they are."""
        response = to_task(person)
        is_https = request.url.scheme == "https" or self._site.address.startswith("https:")
        guest = f"{self._site.prolific_key}.{person.prolific_pid}.{person.study_id}.{person.session_id}"
        value, seconds = (person.key, _COOKIE_SECONDS) if person.key else (guest, None)
        name = self._cookie_name(tag_of(person))
        # With no path, it goes only to the folder that this site is served under.
        response.set_cookie(name, value, seconds, path=None, secure=is_https, httponly=True, samesite="lax")
        return response

    def forget(self, response: Response, person: Person) -> Response:
        response.set_cookie(self._cookie_name(tag_of(person)), "", 0, path=None)
        return response

    def _participant(self, request: Request, key: str, ids: Sequence[str]) -> Person:
        is_open = self._site.desk.terms.completion_code and is_secret(key, self._site.prolific_key)
        are_ids = len(ids) == len(PROLIFIC_IDS) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", each) for each in ids)
        if not (is_open and are_ids):
            raise HTTPException(403, "This link is incomplete. Open the study from Prolific.")
        person = self._people.from_prolific(*ids)
        # Other researchers know a participant's id. Only the participant knows this submission's.
        is_same_submission = is_secret(ids[2].lower(), (person.session_id or "").lower())
        has_their_cookie = any(is_secret(cookie, person.key) for cookie in self._cookies(request))
        if not (is_same_submission or has_their_cookie):
            raise HTTPException(403, "This Prolific id has already joined the study, in another submission.")
        return person


def tag_of(person: Person) -> str:
    """Returns a name that is the same before and after consent. It opens nothing without the cookie."""
    return digest(person.invitation, (person.prolific_pid or "").lower())


def to_task(person: Person) -> Response:
    return RedirectResponse(f"task?as={tag_of(person)}", 303, HEADERS)
