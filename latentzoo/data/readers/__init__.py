"""Readers of corpora, sequences, tables and tagged sentences."""

from latentzoo.data.readers.corpora import read_corpus
from latentzoo.data.readers.series import read_sequences, read_table
from latentzoo.data.readers.tagged import read_tagged

__all__ = ["read_corpus", "read_sequences", "read_table", "read_tagged"]
