"""Stores results that a test has made up, as their commands would."""

import pyarrow as pa

from memetrics.corpus.kind import Input
from memetrics.corpus.labels import read_labels
from memetrics.features.predictions import keep_predictions
from memetrics.features.recipes import Recipe
from memetrics.results.leakage import PAIRS, record_leakage_inputs, save_leaks
from memetrics.results.staleness import present_of
from memetrics.results.verdict_tables import save_verdicts


def store_predictions(workspace, model, predictions):
    present = present_of(workspace)
    model_inputs = present.record([Input("corpus")])
    keep_predictions(present, model, "weights", Recipe.parse("plain", {}), model_inputs, predictions)


def store_verdicts(workspace, name, rows):
    save_verdicts(workspace, name, rows, present_of(workspace).record([Input("corpus")]))


def store_leaks(workspace, labels, pairs, unusable=()):
    inputs = record_leakage_inputs(workspace, labels)
    table = pa.Table.from_pylist(pairs, PAIRS)
    save_leaks(workspace, read_labels(workspace, labels), labels, table, inputs, unusable)
