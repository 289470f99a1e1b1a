"""What the routes of a study share: its desk, its secrets and its links."""

import secrets
from dataclasses import dataclass, field

from ...results.studies.desk import Desk
from ...results.studies.store import Study
from .memes import Memes

PROLIFIC_IDS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")


@dataclass
class Site:
    study: Study
    memes: Memes
    """Replaced when the workspace's memes change."""
    desk: Desk
    address: str
    owner_token: str
    prolific_key: str
    undrawable: dict[str, str] = field(default_factory=dict)
    """Why each meme's picture failed when it was last asked for."""

    def links(self) -> dict[str, str]:
        links = {"Progress, for you alone": f"{self.address}/progress?token={self.owner_token}"}
        if self.desk.terms.completion_code:
            ids = "".join(f"&{name}={{{{%{name}%}}}}" for name in PROLIFIC_IDS)
            links["Prolific's study URL"] = f"{self.address}/prolific?key={self.prolific_key}{ids}"
        invited = [person for person in self.desk.people.all() if person.invitation]
        return links | {f"Invitation {each.invitation}": f"{self.address}/join?key={each.key}" for each in invited}


def is_secret(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
