"""bws import: judgments from another platform, under pseudonyms."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...cluster.stage import nearly_all
from ...corpus.rejects import Reject, keep_rejects
from ...corpus.sets import select_memes
from ...results.studies.files import LINE
from ...results.studies.store import STUDIES, Plan, Progress, Record, Study, Tuple, start_study
from ...results.summary import Summary
from ...storage.errors import InputError, some_of
from ...storage.workspace import digest
from ..run import Run, WorkspaceLike
from .score import read_answers
from .settings import ImportAnswersSettings


@dataclass(frozen=True)
class AnswersSummary(Summary):
    study: str
    added: int
    known: int
    withdrawn: int
    """Judgments imported before, whose assignment is now rejected."""
    rejected: int
    """Judgments that cannot be used."""
    progress: Progress
    notes: list[str]

    def __str__(self) -> str:
        counts = f"Added {self.added:,} judgments; {self.known:,} were known, and {self.withdrawn:,} are withdrawn."
        return "\n".join([counts, *self.notes, f"The study {self.study!r} has {self.progress}."])


def import_answers(workspace: WorkspaceLike, settings: ImportAnswersSettings) -> AnswersSummary:
    """Adds a file's judgments to a study. The same answers count once, however often they are imported.

    >>> import_answers("my-memes", ImportAnswersSettings(file="judgments.csv", study="elsewhere")).progress.memes
    12
    """
    with Run("bws-import", workspace, settings) as run:
        run.take_turn(f"import-study-{settings.study}")
        file = read_answers(settings)
        designed = settings.study in STUDIES.names(run.workspace) and Study(run.workspace, settings.study).items
        memes = set(designed or select_memes(run.workspace, None, [])["meme_id"].to_pylist())
        offered = []
        strangers = []
        for row, record in file.records:
            items = [settings.id_prefix + item for item in record.items]
            unknown = [item for item in items if item not in memes]
            if unknown:
                reason = f"the {'study' if designed else 'workspace'} has no meme {some_of(unknown)}"
                strangers.append(Reject.of(settings.file, row, reason))
            else:
                offered.append(replace(record, items=items))
        kept_rejects = keep_rejects(run.workspace, f"bws-{settings.study}", [*file.rejects, *strangers])
        if nearly_all(len(strangers), len(file.records)):
            raise InputError("\n".join(["The items are not meme ids. Check --column and --id-prefix.", *kept_rejects]))

        start_study(run.workspace, settings.study, Plan(), [])
        study = Study(run.workspace, settings.study)
        stored = {record.judgment_id: record for record in study.records()}
        if not all(record.simulated for record in offered):
            study.require_real(stored.values())
        records = list(_with_pseudonyms(offered, study.plan.salt, stored))
        new = [record for record in records if not record.rejected and record.judgment_id not in stored]
        withdrawn = [record for record in records if record.rejected and record.judgment_id in stored]
        for record in withdrawn:
            del stored[record.judgment_id]
        known = [(record, stored[record.judgment_id]) for record in records if record.judgment_id in stored]
        renamed = [replace(old, annotator=now.annotator) for now, old in known if now.annotator != old.annotator]
        if new or withdrawn or renamed:
            study.add_records([*withdrawn, *renamed, *_matched(new, study, list(stored.values()))])
        summary = AnswersSummary(
            study=study.name,
            added=len(new),
            known=sum(not record.rejected for record in records) - len(new),
            withdrawn=len(withdrawn),
            rejected=len(file.rejects) + len(strangers),
            progress=study.progress(),
            notes=[*file.odd_notes, *kept_rejects],
        )
        return run.finish(summary)


def _with_pseudonyms(records: Sequence[Record], salt: str, stored: Mapping[str, Record]) -> Iterator[Record]:
    """Gives each answer its id and each annotator a pseudonym, whatever the case of their name.

    Where the study already has an id or a pseudonym for the name as it is spelt, that stays.
    """
    # Without a name, nothing tells one person's answer from the same answer by another, except the file that holds it.
    anonymous = digest([(record.items, record.best, record.worst) for record in records])
    pseudonyms = _pseudonyms({record.annotator for record in records if record.annotator}, salt, stored.values())
    seen: Counter[str] = Counter()

    def judgment_id(source: str, record: Record) -> str:
        key = digest(salt, source, record.items)
        seen[key] += 1
        return f"{key}-{seen[key]}"

    for record in records:
        name = record.annotator or ""
        assignment = record.assignment or ""
        spelt = assignment if assignment and not assignment.startswith(LINE) else name or anonymous
        source = spelt.replace(name, name.casefold(), 1)
        own_id = judgment_id(spelt, record)
        if source != spelt and own_id not in stored:
            own_id = judgment_id(source, record)
        yield replace(
            record,
            judgment_id=own_id,
            annotator=pseudonyms.get(name.casefold()),
            assignment=record.assignment and digest(salt, source, assignment.replace(name, name.casefold(), 1)),
        )


def _pseudonyms(names: set[str], salt: str, stored: Iterable[Record]) -> dict[str, str]:
    """Returns the pseudonym of each name in lower case."""
    known = {record.annotator for record in stored}
    pseudonyms = dict[str, str]()
    for name in sorted(names):
        folded, *others = (f"p-{digest(salt, each)[:10]}" for each in (name.casefold(), name.upper(), name))
        if pseudonyms.get(name.casefold(), "") not in known:
            pseudonyms[name.casefold()] = next((each for each in (folded, *others) if each in known), folded)
    return pseudonyms


def _matched(records: Sequence[Record], study: Study, stored: Sequence[Record]) -> Iterator[Record]:
    """Finds each answer's tuple in the design, in whatever order the platform showed its items."""
    answered = Counter(record.tuple_id for record in stored)
    designed: dict[frozenset[str], list[Tuple]] = {}
    for each in study.tuples:
        designed.setdefault(frozenset(each.items), []).append(each)
    for record in records:
        candidates = designed.get(frozenset(record.items))
        if candidates:
            match = min(candidates, key=lambda each: answered[each.tuple_id])
            answered[match.tuple_id] += 1
            record = replace(record, tuple_id=match.tuple_id, adaptive=match.adaptive)
        yield record
