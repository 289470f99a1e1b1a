from ..cluster.connection import Cluster as Cluster
from ..results.studies.files import read_judgments as read_judgments
from ..storage.errors import IncompleteError as IncompleteError
from ..storage.errors import InputError as InputError
from ..storage.errors import MemetricsError as MemetricsError
from ..storage.workspace import Workspace as Workspace
from .background.cancel import cancel_job as cancel_job
from .background.jobs import job_status as job_status
from .background.jobs import list_jobs as list_jobs
from .background.logs import job_log as job_log
from .background.submit import submit_job as submit_job
from .corpus.fetch import fetch_images as fetch_images
from .corpus.filter import filter_memes as filter_memes
from .corpus.import_ import import_memes as import_memes
from .corpus.labels import add_labels as add_labels
from .corpus.positions import add_positions as add_positions
from .corpus.scrape import scrape as scrape
from .corpus.set import make_set as make_set
from .corpus.settings import *  # noqa: F403
from .embedding.embed import embed as embed
from .embedding.settings import *  # noqa: F403
from .identification.audit import audit as audit
from .identification.identify import identify as identify
from .identification.leakage import find_leakage as find_leakage
from .identification.settings import *  # noqa: F403
from .identification.templates import recover_templates as recover_templates
from .job_files.run import run_job as run_job
from .studies.analyze import analyze_judgments as analyze_judgments
from .studies.design import design_study as design_study
from .studies.export import export_study as export_study
from .studies.import_ import import_answers as import_answers
from .studies.score import score_judgments as score_judgments
from .studies.settings import *  # noqa: F403
from .studies.simulate import simulate_study as simulate_study
from .training.ask import ask as ask
from .training.cv import cross_validate as cross_validate
from .training.diagnose import diagnose as diagnose
from .training.evaluate import evaluate as evaluate
from .training.experiments import compare_experiments as compare_experiments
from .training.predict import predict as predict
from .training.settings import *  # noqa: F403
from .training.settings import SuggestSettings as SuggestSettings
from .training.suggest import suggest_captions as suggest_captions
from .training.train import train as train
from .upkeep.compact import compact as compact
from .upkeep.explore import explore as explore
from .upkeep.remove import remove as remove
from .upkeep.report import write_report as write_report
from .upkeep.settings import *  # noqa: F403
from .upkeep.verify import verify as verify
from .workspace_status import status as status
