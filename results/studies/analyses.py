"""A finished analysis, as it is printed and stored."""

from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from ...analysis.bws.findings import Findings
from ...analysis.bws.groups import GroupDifference, GroupScore, Interval
from ...storage.errors import quoted
from ...storage.parquet import parquet_bytes, read_parquet
from ...storage.workspace import Workspace, json_bytes
from ..summary import Summary
from .store import study_names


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
        judgments = f"The {self.judgments:,} {'simulated ' * self.simulated}judgments of {self.name}"
        return f"{judgments} agree {'more' if self.better_than_chance else 'no more'} than chance would have them."

    def comparison(self) -> list[tuple[str, str, str]]:
        """Returns a row for each group and each difference: its name, its score with the interval, and a remark."""
        rows = [
            (
                quoted(name),
                _estimate(each.score, each.interval),
                f"{each.items:,} memes" + f", {each.left_out:,} more left out" * bool(each.left_out),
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
        half, variants = self.split_half, ("paper", "paper_chance", "held_out", "held_out_chance")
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
        sizes, by = self.sizes, " by SIMULATED annotators" if self.simulated else ""
        lines = [
            f"{self.judgments:,} judgments{by}. Items: {sizes['raw']:,} raw, {sizes['post_processed']:,} "
            f"post-processed ({sizes['more_than_min_annotators']:,} with more than {self.rules.min_annotators} "
            f"annotators), {sizes['refined']:,} refined.",
            *(f"Left out {count:,} {what}." for what, count in self.left_out.items()),
            *self.notes,
            "",
        ]
        head = ["as the paper", "paper, shuffled", "held out", "held, shuffled"]
        table = {"First round only" * self.adaptive: head} | self.table()
        lines += [f"{name:<29}{''.join(f'{cell:>17}' for cell in cells)}" for name, cells in table.items()]
        if flagged := [each for each in self.annotators if each.flags]:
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


def save_analysis(workspace: Workspace, analysis: Analysis, scores: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(scores.reset_index(), preserve_index=False)
    workspace.write(f"studies/{analysis.name}/analysis/scores.parquet", parquet_bytes(table))
    workspace.write(f"studies/{analysis.name}/analysis/result.json", json_bytes(analysis.as_dict()))


def read_analyses(workspace: Workspace) -> list[tuple[Analysis, pd.DataFrame]]:
    """Returns each analysed study's latest findings and scores."""
    folders = [f"studies/{name}/analysis" for name in study_names(workspace)]
    return [
        (
            workspace.read_json(f"{folder}/result.json", Analysis),
            read_parquet(workspace, f"{folder}/scores.parquet").to_pandas().set_index("item"),
        )
        for folder in folders
        if workspace.exists(f"{folder}/result.json")
    ]
