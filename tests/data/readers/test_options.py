"""The command line's options reach the readers."""

import pytest
from typer.testing import CliRunner

import latentzoo as lz
from latentzoo.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("options", "kept"),
    [([], ["year"]), (["--keep-column", ""], []), (["--keep-column", "summary"], ["summary"])],
)
def test_only_the_chosen_columns_are_saved(write, workbook, tmp_path, options, kept):
    rows = [["year", "summary", "text"], [2020, "a private note about the cats", "cats purr"]]
    path = write("a.xlsx", workbook(A=rows, B=rows))
    run("fit", "unigram", path, "--sheet", "B", "--out", tmp_path / "a.nc", *options)
    assert list(lz.load(tmp_path / "a.nc").data.metadata) == kept


def test_a_fit_to_fasta_scores_the_same_bases_in_every_form(write, tmp_path):
    fasta, saved = write("a.fa", ">a\nACGTTA\n>b\nGGC\n"), tmp_path / "a.nc"
    run("fit", "markov-chain", fasta, "--out", saved)
    table = "id;base\n" + "".join(
        f"{i};{b}\n" for i, b in zip("aaaaaabbb", "ACGTTAGGC", strict=True)
    )
    expected = run("score", saved, fasta)
    assert expected.startswith("score: -")
    assert run("score", saved, write("a.txt", "ACGTTA\nGGC\n"), "--separator", "") == expected
    assert run("score", saved, write("a.csv", table), "--sequence-column", "id") == expected


def test_new_documents_are_read_in_the_fits_language(write, tmp_path):
    path, saved = write("a.txt", "经济市场股票银行上涨\n足球比赛球队冠军胜利\n"), tmp_path / "a.nc"
    run("fit", "unigram", path, "--language", "zh", "--out", saved)
    scores = run("score", saved, path)
    assert scores.startswith("perplexity")
    assert "num_unknown: 0" in scores


def test_the_time_step_is_kept_for_new_files(write, tmp_path):
    path, saved = write("a.csv", "t,x\n1,a\n2,b\n4,a\n5,b\n6,b\n"), tmp_path / "a.nc"
    run("fit", "markov-chain", path, "--time-column", "t", "--time-step", "row", "--out", saved)
    assert run("score", saved, path) == run("score", saved, path, "--time-step", "row")
    assert run("score", saved, path) != run("score", saved, path, "--time-step", "1")


def test_an_option_that_tagged_sentences_cannot_use_is_refused(write, tmp_path):
    path = write("a.conllu", "1\tdogs\t_\tNOUN\t_\t_\t_\t_\t_\t_\n")
    arguments = ["fit", "hmm", str(path), "--time-column", "t", "--out", str(tmp_path / "a.nc")]
    result = CliRunner().invoke(app, arguments)
    assert "--time-column does not apply" in f"{result.output}{result.exception}"
