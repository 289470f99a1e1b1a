"""A finished analysis, as it is printed and stored."""

from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from ...analysis.bws.findings import Findings
from ...analysis.bws.groups import GroupDifference, GroupScore, Interval
from ...corpus.erasure import Eraser
from ...corpus.kind import Input, Kind
from ...corpus.sets import SETS
from ...features.cache import Cache
from ...features.inputs import Present, Source, as_note, inputs_in
from ...storage.checks import Check
from ...storage.errors import quoted
from ...storage.parquet import edit_parquet, parquet_bytes, read_note, read_parquet
from ...storage.workspace import Workspace, digest, json_bytes
from ..summary import Summary
from .store import Study


@dataclass(frozen=True, kw_only=True)
class Analysis(Findings, Summary):
    name: str
    simulated: bool
    odd: dict[str, int]
    notes: list[str]
    by: str | None = None
    """The column whose values are compared."""
    groups: dict[str, GroupScore] = field(default_factory=dict)
    differences: list[GroupDifference] = field(default_factory=list)

    @property
    def finding(self) -> str:
        """What the study shows, in a sentence."""
        kind = "simulated judgments" if self.simulated else "judgments"
        judgments = f"The {self.judgments:,} {kind} of {self.name}"
        return f"{judgments} agree {'more' if self.better_than_chance else 'no more'} than chance would have them."

    def comparison(self) -> list[tuple[str, str, str]]:
        """Returns a row for each group and each difference: its name, its score with the interval, and a remark."""
        rows = [
            (
                quoted(name),
                _estimate(each.score, each.interval),
                f"{each.items:,} memes" + (f", {each.left_out:,} more left out" if each.left_out else ""),
            )
            for name, each in self.groups.items()
        ]
        return rows + [
            (
                f"{quoted(each.first)} minus {quoted(each.second)}",
                _estimate(each.difference, each.interval),
                each.verdict,
            )
            for each in self.differences
        ]

    def table(self) -> dict[str, list[str]]:
        """Returns each figure as the paper computes it and held out, each beside its value on shuffled answers."""
        half = self.split_half
        variants = ("paper", "paper_chance", "held_out", "held_out_chance")
        rows = {
            "Split-half Spearman, all": ("{:z.2f}", [half["all"], half["all_chance"]] * 2),
            "Split-half Spearman, refined": ("{:z.2f}", [half[name.replace("paper", "refined")] for name in variants]),
            "Kept by refinement": ("{:.0%}", [self.kept[name] for name in variants]),
            "Agreement at a gap of 1": ("{:.0%}", [self.agreement_at_gap_1[name] for name in variants]),
        }
        for kind in ("pearson", "spearman") if half["within_tuple_pearson"] is not None else ():
            values = [half[f"within_tuple_{kind}"], half[f"within_tuple_{kind}_chance"], None, None]
            rows[f"Within-tuple {kind.title()}"] = ("{:z.3f}", values)
        return {name: ["-" if v is None else form.format(v) for v in values] for name, (form, values) in rows.items()}

    def __str__(self) -> str:
        sizes = self.sizes
        by = " by SIMULATED annotators" if self.simulated else ""
        lines = [
            f"{self.judgments:,} judgments{by}. Items: {sizes['raw']:,} raw, {sizes['post_processed']:,} "
            f"post-processed ({sizes['more_than_min_annotators']:,} with more than {self.rules.min_annotators} "
            f"annotators), {sizes['refined']:,} refined.",
            *(f"Left out {count:,} {what}." for what, count in self.left_out.items()),
            *self.notes,
            "",
        ]
        head = ["as the paper", "paper, shuffled", "held out", "held, shuffled"]
        table = {"First round only" if self.adaptive else "": head} | self.table()
        lines += [f"{name:<29}{''.join(f'{cell:>17}' for cell in cells)}" for name, cells in table.items()]
        flagged = [each for each in self.annotators if each.flags]
        if flagged:
            lines.append(f"\nFlagged {len(flagged):,} of {len(self.annotators):,} annotators, least agreeing first:")
        for each in flagged[:10]:
            agreement = "" if each.agreement is None else f" ({each.agreement:.0%})"
            lines.append(f"  {each.annotator!r}{agreement}: {'; '.join(each.flags)}")
        if self.by:
            lines.append(f"\nMean scores{by}, for each {self.by}, with 95% intervals. Chance gives 0.")
            lines += [f"  {name}: {score}, {remark}" for name, score, remark in self.comparison()]
        return "\n".join([*lines, "", self.verdict])


def _estimate(value: float, interval: Interval | None) -> str:
    return f"{value:+.2f}" + (f" ({interval[0]:+.2f} to {interval[1]:+.2f})" if interval else "")


class Analyses(Kind):
    name = "analysis"
    patterns = ("studies/{name}/analysis/result.json", "studies/{name}/analysis/scores.parquet")
    remedy = "run memetrics bws analyze again"
    renewed_by = "bws analyze"

    def erase(self, eraser: Eraser) -> None:
        for key in self.keys(eraser.workspace):
            if key.endswith(".parquet"):
                edit_parquet(eraser.workspace, key, lambda rows: eraser.erasure.blank_cells(rows, ["anchors"], "item"))

    def checks(self, workspace: Workspace) -> list[Check]:
        keys = [pattern.format(name=name) for name in self.names(workspace) for pattern in self.patterns]
        return [Check(key, self.remedy) for key in keys]

    def inputs(self, workspace: Workspace, name: str) -> list[Input]:
        return inputs_in(read_note(workspace, _scores_key(name)))


ANALYSES = Analyses()


def _answers_digest(present: Present, needed: Input) -> str:
    """Leaves out the words that annotators marked, which an erasure takes and no figure depends on."""
    study = Study(present.workspace, needed.name)
    answers = [[each.judgment_id, each.annotator, each.best, each.worst] for each in study.records()]
    return digest(answers, study.min_seconds)


ANSWERS = Source(_answers_digest, "answers", "CHANGED")


def record_analysis_inputs(study: Study, by: str | None) -> list[Input]:
    """Returns what an analysis rests on. `by` is the column or the set whose memes it compares."""
    inputs = [Input("answers", study.name)]
    if by:
        inputs.append(Input("corpus"))
        inputs += [Input("set", name) for name in SETS.names(study.workspace) if by in (name, f"sets.{name}")]
    return Present(Cache(study.workspace), {"answers": ANSWERS}).record(inputs)


def save_analysis(workspace: Workspace, analysis: Analysis, scores: pd.DataFrame, inputs: list[Input]) -> None:
    table = pa.Table.from_pandas(scores.reset_index(), preserve_index=False)
    workspace.delete(ANALYSES.key(analysis.name))  # so that earlier findings never pass for those of these inputs
    workspace.write(_scores_key(analysis.name), parquet_bytes(table, {"made_from": as_note(inputs)}))
    workspace.write(ANALYSES.key(analysis.name), json_bytes(analysis.as_dict()))


def read_analyses(workspace: Workspace) -> list[tuple[Analysis, pd.DataFrame]]:
    """Returns each analysed study's latest findings and scores."""
    analyses = []
    for name in ANALYSES.names(workspace):
        if workspace.exists(ANALYSES.key(name)):
            scores = read_parquet(workspace, _scores_key(name)).to_pandas().set_index("item")
            analyses.append((workspace.read_json(ANALYSES.key(name), Analysis), scores))
    return analyses


def _scores_key(study: str) -> str:
    return f"studies/{study}/analysis/scores.parquet"
