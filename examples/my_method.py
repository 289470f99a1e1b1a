"""A method of a researcher's own, for `--head my_method:small_svm`. docs/own-method.md walks through it."""

from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC


def small_svm() -> Pipeline:
    """A support vector machine on the features' main directions."""
    return Pipeline([("pca", PCA(0.9)), ("svm", SVC(class_weight="balanced"))])
