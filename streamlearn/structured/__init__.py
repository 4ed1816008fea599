"""Learners whose answer is a structure: a label for each token, a tree, or a set of labels."""

from streamlearn.structured._features import template, token_features
from streamlearn.structured._metrics import ChunkF1, TokenAccuracy
from streamlearn.structured._multilabel import MultiLabelM3N
from streamlearn.structured._parser import DependencyParser
from streamlearn.structured._taggers import CRF, M3N, MaxEnDNet

__all__ = [
    "CRF",
    "M3N",
    "ChunkF1",
    "DependencyParser",
    "MaxEnDNet",
    "MultiLabelM3N",
    "TokenAccuracy",
    "template",
    "token_features",
]
