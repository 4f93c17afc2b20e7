"""Data as models take it, validated once; readers; text preparation."""

from latentzoo.data.corpus import Corpus
from latentzoo.data.examples import Examples
from latentzoo.data.readers import read_corpus
from latentzoo.data.sequence_readers import read_sequences, read_table
from latentzoo.data.sequences import Sequences, Table
from latentzoo.data.tagged import read_tagged

__all__ = [
    "Corpus",
    "Examples",
    "Sequences",
    "Table",
    "read_corpus",
    "read_sequences",
    "read_table",
    "read_tagged",
]
