"""Find the content words of Korean, Chinese and Japanese text with each language's segmenter."""

import functools
import itertools
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import regex

from latentzoo.data.extras import import_extra
from latentzoo.data.text.splitting import tidy

# A stretch of text, and whether it is a content word.
Piece = tuple[str, bool]

# Web addresses, control characters, and Korean's middle dot and lone letters, as in emoticons.
_UNUSABLE = regex.compile(
    r"(?:https?://|www\.)[!-~]+|(?<![-.a-zA-Z0-9])[-.a-zA-Z0-9]+\.(?:com|net|org)\b[!-~]*"
    r"|[\p{Cs}\x00-\x09\x0b-\x1f\u1100-\u11ff]"
)
# Long inputs slow or crash the segmenters, so texts go in passages that end with a sentence.
_PASSAGE = regex.compile(r"(?s).{1,3000}\Z|.{1,3000}(?:[\n。!?]|\.\s)|.{1,3000}\s|.{1,3000}")
_ACCENTED = regex.compile(r"(?<!\p{Latin})([A-Za-z]*+\p{Latin}+)")  # a word that is not all ASCII
_is_han = regex.compile(r"\p{Han}+").fullmatch
_is_katakana = regex.compile(r"[\u30a1-\u30fa][\u30a1-\u30fa\u30fc]*").fullmatch
_is_hiragana = regex.compile(r"[\p{Hiragana}\u30fc]{1,2}").fullmatch

_KOREAN_NOUNS = {"NNG", "NNP"}
_KOREAN_FOREIGN = {"SL", "SH"}
_KOREAN_SUFFIXES = set("권성화제형율률용")

# jieba's tags for pronouns, numbers, measures, times, places, adverbs, adjectives and particles.
_CHINESE_NON_CONTENT = tuple("rmqtfsdabzpcuyeohk")

_JAPANESE_SUFFIXES = set("者家性化機器権力率量費料金品館店場員士師局省庁学症会車")


def segment(language: str, texts: Iterable[str]) -> Iterator[list[Piece]]:
    """Yield the pieces of each text, in order."""
    counts: list[int] = []

    def passages() -> Iterator[str]:
        for text in texts:
            found = _PASSAGE.findall(_UNUSABLE.sub(" ", tidy(text))) or [" "]
            counts.append(len(found))
            yield from found

    results = SEGMENTERS[language](passages())
    for number, first in enumerate(results):
        yield list(itertools.chain(first, *itertools.islice(results, counts[number] - 1)))


@functools.cache
def _kiwi() -> Any:
    kiwipiepy = import_extra("kiwipiepy", extra="ko", purpose="Korean text")
    # Names of several words, such as film titles, would swallow ordinary nouns.
    return kiwipiepy.Kiwi(num_workers=-1, load_multi_dict=False)


def _korean(passages: Iterable[str]) -> Iterator[list[Piece]]:
    """Keep nouns, with their affixes, and foreign words. Kiwi runs a thread on each core."""
    for tokens in _kiwi().tokenize(passages):
        pieces: list[Piece] = []
        before = ""
        for token in tokens:
            form, tag = token.form, token.tag
            is_noun = tag in _KOREAN_NOUNS
            takes_suffix = tag == "XSN" and before in _KOREAN_NOUNS and form in _KOREAN_SUFFIXES
            if takes_suffix or (is_noun and before == "XPN"):
                pieces[-1] = pieces[-1][0] + form, True
            else:
                pieces.append((form, is_noun or (tag in _KOREAN_FOREIGN and len(form) > 1)))
            before = tag
        yield pieces


def _chinese(passages: Iterable[str]) -> Iterator[list[Piece]]:
    """Keep nouns, verbs of two characters or more, unlisted words and foreign ones."""
    rjieba = import_extra("rjieba", extra="zh", purpose="Chinese text")

    @functools.cache
    def piece(tagged: tuple[str, str]) -> Piece:
        form, tag = tagged
        if len(form) == 1:
            return form, tag == "n"
        return form, tag == "eng" or not tag.startswith(_CHINESE_NON_CONTENT)

    for passage in passages:
        pieces: list[Piece] = []
        for number, part in enumerate(_ACCENTED.split(passage)):  # jieba would cut at each accent
            pieces += [(part, len(part) > 1)] if number % 2 else map(piece, rjieba.tag(part))
        yield pieces


def _japanese(passages: Iterable[str]) -> Iterator[list[Piece]]:
    """Keep nouns but those of time and number, mending what UniDic's short units cut apart."""
    options: Any = {"extra": "ja", "purpose": "Japanese text", "package": "fugashi unidic-lite"}
    fugashi = import_extra("fugashi", **options)
    folder = Path(import_extra("unidic_lite", **options).DICDIR)
    # Reading MeCab's own output is twice as fast as making an object of each word.
    line = r"%f[0],%f[1],%f[2],%M\t"
    arguments = ["-r", folder / "mecabrc", "-d", folder, "-O", "", "-F", line, "-U", line]
    tagger = fugashi.GenericTagger(shlex.join(map(str, arguments)))
    read = functools.cache(_japanese_unit)
    for passage in passages:
        pieces: list[Piece] = []
        before = ""
        for form, content, role in map(read, tagger.parse(passage).split("\t")[:-1]):
            if (role == "suffix" and pieces and pieces[-1][1]) or (
                role == "katakana" and before.endswith(role)
            ):
                pieces[-1] = pieces[-1][0] + form, True
            else:
                pieces.append((form, content and (role, before) != ("counter", "number")))
            before = role
        yield pieces


def _japanese_unit(line: str) -> tuple[str, bool, str]:
    """Return a unit's form, whether it is a content word, and how it joins its neighbours."""
    part, kind, use, spaced = line.split(",", 3)
    form = spaced.lstrip()
    if part == "接尾辞" and spaced in _JAPANESE_SUFFIXES:
        return form, False, "suffix"
    if kind == "数詞":
        return form, False, "number"
    content = part == "名詞" and kind != "助動詞語幹" and use != "副詞可能"
    content = content and not _is_hiragana(form) and (len(form) > 1 or bool(_is_han(form)))
    if _is_katakana(form):
        return form, content, "katakana" if form == spaced else "spaced katakana"
    return form, content, "counter" if use == "助数詞可能" else ""


SEGMENTERS: dict[str, Callable[[Iterable[str]], Iterator[list[Piece]]]] = {
    "ko": _korean,
    "zh": _chinese,
    "ja": _japanese,
}
