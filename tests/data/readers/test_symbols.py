import pytest

import latentzoo as lz


@pytest.mark.parametrize(
    ("name", "letters", "symbols"),
    [
        ("a.faa", "GAGAGSGAGAGY", "AGSY"),
        ("a.fasta", "GAGAGSGAGAGY", "AGSY"),
        ("a.faa", "ACGTNACGT", "ACGNT"),
        ("a.fasta", "ACGTNACGTY", "ACGT"),
        ("a.fna", "ARYSG", "AG"),
    ],
)
def test_a_protein_is_told_from_dna_by_its_extension_or_its_letters(write, name, letters, symbols):
    data = lz.read_sequences(write(name, f">a\n{letters}\n"))
    assert data.symbols == tuple(symbols)
    assert data.gaps.sum() == sum(letter not in symbols for letter in letters)
