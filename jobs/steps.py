"""The table of steps. A line here makes a command, a step of job files and a function of `memetrics.jobs`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from ..cluster.connection import Cluster
from ..results.summary import Summary
from ..storage.errors import naming_extras
from ..storage.workspace import Workspace
from .corpus import settings as corpus
from .embedding import settings as embedding
from .identification import settings as identification
from .settings import Settings
from .studies import settings as studies
from .training import settings as training
from .upkeep import settings as upkeep

_PARAMETERS = {
    "workspace": "A folder, an S3 prefix or a `Workspace`.",
    "cluster": "A `Cluster` or a `distributed.Client`. By default, large work starts workers on this machine.",
}


@dataclass(frozen=True)
class Step:
    """A step's settings, and the path of its function, so that listing the steps imports none of their libraries."""

    settings: type[Settings]
    path: str
    uses_cluster: bool = True

    def load(self) -> Callable[..., Summary]:
        """Imports the function, and adds its parameters and every setting to what `help` shows of it."""
        with naming_extras():
            function: Callable[..., Summary] = resolve_name(f"{__package__}.{self.path}")
        about, prompt, example = (inspect.getdoc(function) or "").partition("\n\n>>>")
        if "Args:" not in about:
            fields = "".join(
                f"\n        - {name}: {each.description}" for name, each in self.settings.model_fields.items()
            )
            texts = _PARAMETERS | {"settings": f"`{self.settings.__name__}`, which has these fields.\n{fields}\n"}
            parameters = "".join(f"\n    {name}: {texts[name]}" for name in inspect.signature(function).parameters)
            function.__doc__ = f"{about}\n\nArgs:{parameters}{prompt}{example}"
        return function

    def __call__(self, workspace: Workspace | str | None, settings: Settings, cluster: Cluster) -> Summary:
        return self.load()(workspace, settings, *([cluster] if self.uses_cluster else []))


STEPS = {
    "import": Step(corpus.ImportSettings, "corpus.import_:import_memes"),
    "scrape": Step(corpus.ScrapeSettings, "corpus.scrape:scrape"),
    "fetch": Step(corpus.FetchSettings, "corpus.fetch:fetch_images"),
    "filter": Step(corpus.FilterSettings, "corpus.filter:filter_memes"),
    "set": Step(corpus.SetSettings, "corpus.set:make_set", uses_cluster=False),
    "labels": Step(corpus.LabelsSettings, "corpus.labels:add_labels", uses_cluster=False),
    "positions": Step(corpus.PositionsSettings, "corpus.positions:add_positions", uses_cluster=False),
    "embed": Step(embedding.EmbedSettings, "embedding.embed:embed"),
    "cv": Step(training.CrossValidationSettings, "training.cv:cross_validate"),
    "train": Step(training.TrainSettings, "training.train:train"),
    "predict": Step(training.PredictSettings, "training.predict:predict"),
    "ask": Step(training.AskSettings, "training.ask:ask"),
    "evaluate": Step(training.EvaluateSettings, "training.evaluate:evaluate"),
    "diagnose": Step(training.DiagnoseSettings, "training.diagnose:diagnose"),
    "suggest": Step(training.SuggestSettings, "training.suggest:suggest_captions"),
    "experiments": Step(training.ExperimentsSettings, "training.experiments:compare_experiments", uses_cluster=False),
    "bws design": Step(studies.DesignSettings, "studies.design:design_study", uses_cluster=False),
    "bws export": Step(studies.ExportSettings, "studies.export:export_study"),
    "bws import": Step(studies.ImportAnswersSettings, "studies.import_:import_answers", uses_cluster=False),
    "bws simulate": Step(studies.SimulateSettings, "studies.simulate:simulate_study", uses_cluster=False),
    "bws score": Step(studies.ScoreSettings, "studies.score:score_judgments", uses_cluster=False),
    "bws analyze": Step(studies.AnalyzeSettings, "studies.analyze:analyze_judgments"),
    "identify": Step(identification.IdentifySettings, "identification.identify:identify"),
    "audit": Step(identification.AuditSettings, "identification.audit:audit"),
    "templates": Step(identification.TemplatesSettings, "identification.templates:recover_templates"),
    "leakage": Step(identification.LeakageSettings, "identification.leakage:find_leakage"),
    "report": Step(upkeep.ReportSettings, "upkeep.report:write_report", uses_cluster=False),
    "status": Step(upkeep.StatusSettings, "workspace_status:status", uses_cluster=False),
    "remove": Step(upkeep.RemoveSettings, "upkeep.remove:remove", uses_cluster=False),
    "compact": Step(upkeep.CompactSettings, "upkeep.compact:compact"),
    "verify": Step(upkeep.VerifySettings, "upkeep.verify:verify"),
}
