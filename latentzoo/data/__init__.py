"""Data as models take it, validated once; readers; text preparation."""

from latentzoo.data.corpus import Corpus
from latentzoo.data.readers import read_corpus

__all__ = ["Corpus", "read_corpus"]
