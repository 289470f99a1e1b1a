"""Every kind of thing that a workspace holds."""

import pkgutil

from ..corpus.erasure import Eraser
from ..corpus.kind import Kind
from ..storage.errors import InputError, some_of
from ..storage.files import is_folder
from ..storage.space import sizes_of
from ..storage.workspace import MARKER, Workspace

REMOVED = "removed"

_DECLARED = [
    "results.bookkeeping:BOOKKEEPING",
    "corpus.memes:MEMES",
    "corpus.template_links:TEMPLATE_LINKS",
    "corpus.positions:POSITIONS",
    "corpus.sets:SETS",
    "corpus.labels:LABEL_TABLES",
    "corpus.rejects:REJECTS",
    "results.filters:FILTERS",
    "results.verdict_tables:VERDICT_TABLES",
    "results.verdict_tables:PEOPLES_VERDICTS",
    "results.leakage:LEAKAGE",
    "results.studies.store:STUDIES",
    "results.studies.analyses:ANALYSES",
    "results.studies.look:STUDY_LOOKS",
    "results.studies.server_files:STUDY_SERVERS",
    "features.store.layout:EMBEDDINGS",
    "features.encoders.commits:HUB_COMMITS",
    "results.fits:FITS",
    "results.experiments:EXPERIMENTS",
    "results.diagnosis.findings:DIAGNOSES",
    "results.models:MODELS",
    "features.predictions:PREDICTIONS",
    "results.suggestions:DRAFTS",
    "results.rendered:RENDERED_PAGES",
    "results.rendered:STUDY_EXPORTS",
    "results.rendered:DEMO_SOURCE",
    "results.run_files:RUNS",
    "results.uploads:UPLOADS",
    "results.staging:STAGING",
    "results.import_marks:IMPORT_MARKS",
    "corpus.web.archive_files:PAGES",
    "features.descriptions.files:DESCRIPTIONS",
    "results.image_searches:IMAGE_COMPARISONS",
    "corpus.stored_images:IMAGES",
    "corpus.stored_images:SPARE_IMAGES",
    # Erasure goes in this order. These come last, as they tell a compaction that was killed which images are left.
    "corpus.web.archive_files:DOWNLOADS",
    "results.image_searches:WEB_REPLIES",
]


class Removed(Kind):
    """What `remove` has taken out of use, under its old key."""

    name = "removed thing"
    patterns = ("removed/{path}",)
    remedy = None

    def owns(self, key: str) -> bool:
        old_key = key.removeprefix(f"{REMOVED}/")
        return old_key != key and any(kind.owns(old_key) for kind in KINDS if kind.removed_with)

    def erase(self, eraser: Eraser) -> None:
        """All of it is left over."""

    def leftovers(self, workspace: Workspace) -> list[str]:
        return self.keys(workspace)


KINDS: list[Kind] = [Removed(), *(pkgutil.resolve_name(f"memetrics.{path}") for path in _DECLARED)]


def is_owned(key: str) -> bool:
    """Tells whether memetrics writes this key."""
    return any(kind.owns(key) for kind in KINDS)


def top_level_names() -> set[str]:
    return {name for kind in KINDS for name in kind.top_level_names}


def require_room(workspace: Workspace) -> None:
    """Refuses to make a workspace among files whose names it would use."""
    welcome = [kind for kind in KINDS if kind.may_precede_workspace]

    def clashes(name: str) -> bool:
        if not is_folder(workspace.url_of(name), workspace.storage_options):
            return True
        keys = (key for key in sizes_of(workspace, name) if "/." not in key)
        return not all(any(kind.owns(key) for kind in welcome) for key in keys)

    taken = sorted(filter(clashes, top_level_names().intersection(workspace.entries(""))))
    if taken and not workspace.exists(MARKER):  # which another process may just have written
        raise InputError(
            f"{workspace.url} holds {some_of(taken)}, and a workspace needs such names for itself. Give it a folder "
            f"of its own, such as -w {workspace.url_of('workspace')}"
        )
