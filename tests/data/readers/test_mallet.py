import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from latentzoo import read_corpus


def fields(path):
    corpus = read_corpus(path, language="en")
    return list(zip(corpus.ids, corpus.metadata["label"], corpus.texts, strict=True))


@pytest.mark.parametrize(
    ("separator", "rows"),
    [
        (" ", [("smith,j.txt", "econ", "bonds fall")]),
        (" ", [("smith,j,a.txt", "econ", "bonds"), ("smith,j,b.txt", "econ", "fall")]),
        (" ", [("a", "econ", "bonds\tfall\tagain")]),
        (" ", [("a", "econ", "bonds\tfall\tagain"), ("b", "econ", "banks\tfall\ttoo")]),
        (" ", [("a", "econ", "bonds\tfall\tagain"), ("b", "pets,cats", "cats purr")]),
        ("\t", [("a", "no label", "bonds\tfall\tagain"), ("my file", "econ", "")]),
        ("\t", [("Annual report 1", "econ", "bonds"), ("Annual report 2", "pets", "cats")]),
        ("\t", [("Moby Dick", "novel", "whales"), ("War and Peace", "novel", "war")]),
        (",", [("a", "econ", "bonds fall, again"), ("b", "econ", "banks rise")]),
        (",", [("a", "econ", "bonds")]),
    ],
)
def test_fields_are_parted_as_the_file_has_them(write, separator, rows):
    assert fields(write("a.mallet", "\n".join(map(separator.join, rows)))) == rows


@given(st.lists(st.from_regex(r"[ab]([ab, \t]*[ab])?", fullmatch=True), min_size=1, max_size=4))
def test_no_text_is_lost_whatever_it_holds(write, texts):
    lines = [f"doc,{number} econ {text}" for number, text in enumerate(texts)]
    expected = [tuple(re.split(" ", line, maxsplit=2)) for line in lines]
    assert fields(write("a.mallet", "\n".join(lines))) == expected
