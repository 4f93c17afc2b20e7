import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz

WORDS = st.text("aé#_.1- 한", min_size=1, max_size=4).filter(lambda word: word == word.strip())
SENTENCES = st.lists(
    st.lists(st.tuples(WORDS, st.sampled_from(["N", "V"])), min_size=1, max_size=4),
    min_size=1,
    max_size=3,
)


def line(place, word="w", tag="N"):
    return "\t".join([str(place), word, "_", tag, *"______"])


def pairs(data):
    tags = np.array(data.state_names)[data.states]
    flat = list(zip(np.asarray(data, object), tags, strict=True))
    return [flat[a:b] for a, b in zip(data.offsets, data.offsets[1:], strict=False)]


@given(
    sentences=SENTENCES,
    newline=st.sampled_from(["\n", "\r\n"]),
    ending=st.sampled_from(["", "\n\n\n"]),
)
def test_both_formats_round_trip(tmp_path_factory, sentences, newline, ending):
    folder = tmp_path_factory.getbasetemp()
    blocks = {
        "a.conllu": [
            [
                "# text = x",
                line("1-2", "both", "_"),
                *(line(n, *pair) for n, pair in enumerate(one, 1)),
                line(f"{len(one)}.1"),
            ]
            for one in sentences
        ],
        "a.txt": [map("\t".join, one) for one in sentences],
    }
    for name, lines in blocks.items():
        (folder / name).write_text(
            "\n\n".join(map("\n".join, lines)) + ending, "utf-8-sig", newline=newline
        )
        assert pairs(lz.read_tagged(folder / name)) == sentences


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.conllu", f"{line(1)}\n{line(1)}", "line 2: expected word 2"),
        ("a.conllu", f"{line(1)}\n{line('x')}", "line 2: expected word 2"),
        ("a.conllu", "# only\n1 the the DET", "line 2: 1 tab-separated"),
        ("a.conllu", "# only a comment\n", "no sentences"),
        ("a.txt", "# comment\ncats NOUN", "line 1.*could be a comment"),
        ("a.txt", line(1), "line 1: expected a word and its tag"),
    ],
)
def test_a_malformed_file_names_its_line(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        lz.read_tagged(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "# comment\n# sent_id = 1\n#\tSYM\n#cats\tX\n\n# alone\n\npurr\tV\n",
        "# made by a script\n# SYM\n#cats X\n\n# sent_id = 2\npurr V\n",
    ],
)
def test_comments_are_dropped_and_hashtags_kept(write, text):
    expected = [[("#", "SYM"), ("#cats", "X")], [("purr", "V")]]
    assert pairs(lz.read_tagged(write("a.txt", text))) == expected


CONLL_2003 = (
    "-DOCSTART- -X- -X- O\n\n# made by hand\nOslo NNP B-NP B-LOC\n# # I-NP O\n\nGo VB B-VP O\n"
)


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize(
    ("tag", "tags"),
    [(None, "B-LOC O O"), ("pos", "NNP # VB"), ("chunk", "B-NP I-NP B-VP"), (4, "B-LOC O O")],
)
def test_any_column_of_conll_2003_may_be_the_tag(write, separator, tag, tags):
    text = CONLL_2003.replace(" ", separator).replace("#\tmade\tby\thand", "# made by hand")
    expected = list(zip(["Oslo", "#", "Go"], tags.split(), strict=True))
    assert pairs(lz.read_tagged(write("a.txt", text), tag=tag)) == [expected[:2], expected[2:]]


@pytest.mark.parametrize(
    ("text", "tag", "cause"),
    [
        (CONLL_2003, "upos", "4 columns, so tag must be one of 2, 3, 4, pos, chunk, ner"),
        ("cats NOUN\n", "deprel", "2 columns, so tag must be"),
        (CONLL_2003 + "on RP O\n", None, "line 8: expected a word and 3 tags"),
        ("in ADP\nNew York PROPN\nnow ADV\n", None, "line 2.*part the fields with tabs"),
    ],
)
def test_a_column_that_the_file_lacks_is_refused(write, text, tag, cause):
    with pytest.raises(ValueError, match=cause):
        lz.read_tagged(write("a.txt", text), tag=tag)
