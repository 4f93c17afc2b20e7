"""Data as models take it, validated once; readers; text preparation."""

from latentzoo.data.corpus import Corpus
from latentzoo.data.csv_export import write_csv
from latentzoo.data.examples import Examples
from latentzoo.data.readers import read_corpus, read_sequences, read_table, read_tagged
from latentzoo.data.sequences import Sequences, Table
from latentzoo.data.shards import Shards, read_shards

__all__ = [
    "Corpus",
    "Examples",
    "Sequences",
    "Shards",
    "Table",
    "read_corpus",
    "read_sequences",
    "read_shards",
    "read_table",
    "read_tagged",
    "write_csv",
]
