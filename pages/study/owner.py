"""The owner's pages: how far the study is, and whom to pay."""

from fastapi import Response
from starlette.exceptions import HTTPException

from ...results.studies.people import Person
from ...storage.tables import csv_text
from ..responses import download_headers, page
from .site import Site, is_secret

_COLUMNS = (
    *("pseudonym", "invitation", "prolific_pid", "study_id", "session_id"),
    *("has_finished", "tasks", "seconds", "too_fast", "failed_checks", "cut_short"),
)


class OwnerPages:
    def __init__(self, site: Site) -> None:
        self._site = site

    def progress(self, token: str = "") -> Response:
        people = self._people(token)
        site = self._site
        return page("study/progress.html", site=site, tally=site.desk.tally(), people=people, to_pay=_to_pay(people))

    def to_pay(self, token: str = "") -> Response:
        """Lists one participant's id a line, with no header, as Prolific's bulk approval takes them."""
        lines = "".join(f"{pid}\n" for pid in _to_pay(self._people(token)))
        return Response(lines, media_type="text/csv", headers=download_headers(f"{self._site.study.name}-to-pay.csv"))

    def annotators(self, token: str = "") -> Response:
        text = csv_text(_COLUMNS, ([getattr(each, name) for name in _COLUMNS] for each in self._people(token)))
        name = f"{self._site.study.name}-annotators.csv"
        return Response(text, media_type="text/csv", headers=download_headers(name))

    def _people(self, token: str) -> list[Person]:
        if not is_secret(token, self._site.owner_token):
            raise HTTPException(403, "This page needs the owner's link, which the server prints when it starts.")
        return [person for person in self._site.desk.people.all() if person.consented]


def _to_pay(people: list[Person]) -> list[str]:
    """Returns all of Prolific's participants who finished. Whether their answers are usable does not count."""
    ids = {each.prolific_pid.lower(): each.prolific_pid for each in people if each.prolific_pid and each.has_finished}
    return list(ids.values())
