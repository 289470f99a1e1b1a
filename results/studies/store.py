"""A study in the workspace: two logs, one of rounds of tuples and one of answers."""

import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import pyarrow as pa

from ...analysis.bws.judgments import Answer
from ...analysis.bws.tuples import TUPLES_PER_TASK
from ...corpus.erasure import Eraser
from ...corpus.kind import Input, Kind
from ...corpus.memes import Corpus
from ...corpus.schema import with_columns
from ...storage.errors import InputError, suggest
from ...storage.log import Log
from ...storage.parquet import parquet_bytes, read_note
from ...storage.workspace import Workspace
from .terms import Terms, read_terms
from .words import possible_anchors

_WORDS = pa.list_(pa.string())
_TUPLE = pa.schema({"tuple_id": pa.int64(), "task": pa.int64(), "items": _WORDS, "adaptive": pa.bool_()})
_RECORD = pa.schema(
    {
        "judgment_id": pa.string(),
        "tuple_id": pa.int64(),
        "assignment": pa.string(),
        "annotator": pa.string(),
        "items": _WORDS,
        "best": pa.int16(),
        "worst": pa.int16(),
        "understanding": _WORDS,
        "anchors": pa.list_(_WORDS),
        "seconds": pa.float64(),
        "question_seconds": pa.list_(pa.float64()),
        "failed_check": pa.bool_(),
        "adaptive": pa.bool_(),
        "rejected": pa.bool_(),
        "simulated": pa.bool_(),
    }
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Record(Answer):
    """An answer as it is stored. Of those with one `judgment_id`, the latest counts."""

    judgment_id: str = ""
    tuple_id: int | None = None
    question_seconds: Sequence[float] = ()
    """The time for each question: two for each item, and then the choice."""
    rejected: bool = False
    simulated: bool = False


@dataclass(frozen=True)
class Tuple:
    tuple_id: int
    task: int
    items: list[str]
    adaptive: bool


@dataclass(frozen=True)
class Plan:
    """A study's settings, stored as the note of each round. The last round's hold."""

    design: dict[str, Any] = field(default_factory=dict)
    """The settings that made the first round."""
    repeats: int = 1
    budget: int = 0
    """Tuples in all. Adaptive rounds are added until there are this many."""
    per_round: int = 0
    tail: float = 0.1
    seed: int = 0
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    """Tells this study from others, and goes into its pseudonyms."""


@dataclass(frozen=True)
class Progress:
    memes: int
    tasks: int
    """The tasks, counted once for each annotator that they need."""
    open_tasks: int
    judgments: int
    simulated: bool
    next_step: str | None
    """None once the study is finished."""

    def __str__(self) -> str:
        by = " by SIMULATED annotators" if self.simulated else ""
        return f"{self.judgments:,} judgments{by}; {self.open_tasks:,} of {self.tasks:,} tasks are open"


class Studies(Kind):
    name = "study"
    patterns = (
        "studies/{name}/rounds/{file}",
        "studies/{name}/rounds.manifest/{version}",
        "studies/{name}/answers/{file}",
        "studies/{name}/answers.manifest/{version}",
    )
    remedy = None  # its logs are checked

    def erase(self, eraser: Eraser) -> None:
        """Keeps the judgments, but not the words of an erased caption that annotators marked."""
        words = {item: possible_anchors(boxes) for item, boxes in eraser.erasure.reworded.items()}
        for name in self.names(eraser.workspace):
            Study(eraser.workspace, name).answers().merge(partial(_with_only_words, words))

    def names(self, workspace: Workspace) -> list[str]:
        return [name for name in workspace.folders("studies") if Log(workspace, f"studies/{name}/rounds").files]

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        set_name = Study(workspace, name).plan.design.get("set")
        return [Input("set", set_name)] if set_name else []

    def members(self, workspace: Workspace, name: str) -> pa.Array:
        return pa.array(Study(workspace, name).items, pa.string())

    def logs(self, workspace: Workspace) -> list[Log]:
        names = workspace.folders("studies")
        return [Log(workspace, f"studies/{name}/{part}") for name in names for part in ("rounds", "answers")]


STUDIES = Studies()


def _with_only_words(words: Mapping[str, set[str]], answers: pa.Table) -> pa.Table:
    """Drops the anchors of these items that are not among their words."""

    def kept(item: str, marked: list[str]) -> list[str]:
        return [word for word in marked if item not in words or word in words[item]]

    rows = zip(answers["items"].to_pylist(), answers["anchors"].to_pylist(), strict=True)
    anchors = [list(map(kept, items, marked)) for items, marked in rows]
    return with_columns(answers, {"anchors": pa.array(anchors, answers["anchors"].type)})


def start_study(workspace: Workspace, name: str, plan: Plan, tuples: Sequence[Sequence[str]]) -> bool:
    """Stores a new study's first round. Returns False if another study has that name."""
    rounds = Log(workspace, f"studies/{name}/rounds")
    return not rounds.files and rounds.add(_round_bytes(plan, tuples, []))


def _round_bytes(plan: Plan, tuples: Sequence[Sequence[str]], earlier: Sequence[Tuple]) -> bytes:
    first_task = earlier[-1].task + 1 if earlier else 0
    rows = [
        vars(Tuple(len(earlier) + number, first_task + number // TUPLES_PER_TASK, list(items), bool(earlier)))
        for number, items in enumerate(tuples)
    ]
    return parquet_bytes(pa.Table.from_pylist(rows, _TUPLE), asdict(plan))


class Study:
    """A study's rounds as they stood when this object was made."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.name = name
        self.folder = f"studies/{name}"
        self._rounds = Log(workspace, f"{self.folder}/rounds")
        self.rounds = self._rounds.files
        if not self.rounds:
            raise InputError(
                f"There is no study {name!r}. {suggest(name, STUDIES.names(workspace))} "
                "Start one with `memetrics bws design --study NAME`."
            )
        self.tuples = [Tuple(**row) for table in self._rounds.read() for row in table.to_pylist()]
        self.plan = Plan(**read_note(workspace, self.rounds[-1]))
        self.items = sorted({item for each in self.tuples for item in each.items})
        gone = set(Corpus(workspace).gone().to_pylist())
        self.withdrawn = {each.task for each in self.tuples if gone.intersection(each.items)}
        """The tasks that would show a meme which has been removed."""

    def reread(self) -> "Study":
        return Study(self.workspace, self.name)

    def add_round(self, plan: Plan, tuples: Sequence[Sequence[str]]) -> "Study":
        """Stores the next round, and returns the study read again. If another writer came first, theirs stands."""
        if not len(tuples):
            plan = replace(plan, budget=len(self.tuples))
        if self._rounds.files == self.rounds:
            self._rounds.add(_round_bytes(plan, tuples, self.tuples))
        return self.reread()

    def add_records(self, records: Sequence[Record]) -> None:
        columns = {each.name: [getattr(record, each.name) for record in records] for each in fields(Record)}
        self.answers().append(parquet_bytes(pa.table(columns, schema=_RECORD)))

    def answers(self) -> Log:
        return Log(self.workspace, f"{self.folder}/answers")

    def records(self) -> list[Record]:
        """Returns the answers that count, sorted by id, so that results do not depend on when they came."""
        rows = (row for table in self.answers().read() for row in table.to_pylist())
        latest = {row["judgment_id"]: row for row in rows}
        return [Record(**row) for _, row in sorted(latest.items()) if not row["rejected"]]

    def require_real(self, records: Iterable[Record]) -> None:
        if any(record.simulated for record in records):
            raise InputError(
                f"The study {self.name!r} holds simulated answers. Design it again under another name for real ones."
            )

    def tasks(self) -> dict[int, list[Tuple]]:
        return {task: list(tuples) for task, tuples in groupby(self.tuples, lambda each: each.task)}

    @cached_property
    def terms(self) -> Terms | None:
        return read_terms(self.workspace, self.name)

    @cached_property
    def min_seconds(self) -> float | None:
        """The time for a question that is too fast. Unless it is set, it is the one that the study was served with."""
        return self.terms.min_seconds if self.terms else None

    def is_usable(self, record: Record) -> bool:
        is_too_fast = self.min_seconds is not None and record.seconds is not None and record.seconds <= self.min_seconds
        return not (record.failed_check or is_too_fast)

    def wanted(self, records: Iterable[Record]) -> dict[int, int]:
        """Returns how many more annotators each task needs after these answers. Only usable ones count."""
        answered = Counter(record.tuple_id for record in records if self.is_usable(record))
        wanted = {}
        for task, tuples in self.tasks().items():
            missing = self.plan.repeats - min(answered[each.tuple_id] for each in tuples)
            wanted[task] = 0 if task in self.withdrawn else max(0, missing)
        return wanted

    def progress(self, records: Sequence[Record] | None = None) -> Progress:
        records = self.records() if records is None else records
        wanted = self.wanted(records)
        next_step = None
        open_tasks = sum(wanted.values())
        if open_tasks:
            next_step = (
                f"The study {self.name!r} has {open_tasks:,} open tasks. Collect them with "
                f"`memetrics bws serve --study {self.name}`, or with `bws export` and `bws import`."
            )
            unusable = sum(not self.is_usable(record) for record in records)
            if unusable:
                next_step += f" {unusable:,} judgments failed a check or came within --min-seconds, and do not count."
        elif len(self.tuples) < self.plan.budget:
            next_step = f"Add the next round with `memetrics bws design --study {self.name} --adaptive`."
        return Progress(
            memes=len({item for record in records for item in record.items}.union(self.items)),
            tasks=len(wanted) * self.plan.repeats,
            open_tasks=open_tasks,
            judgments=len(records),
            simulated=any(record.simulated for record in records),
            next_step=next_step,
        )
