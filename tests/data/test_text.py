# ruff: noqa: RUF001
import copy
import json
import pickle
import sys
import time
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latentzoo as lz
from latentzoo import Corpus
from latentzoo.data import coding
from latentzoo.data.text import splitting
from latentzoo.data.text.preparation import Preparation

CHINESE = "我们今天在北京大学研究人工智能，他们的猫也很喜欢足球比赛。"
JAPANESE = "昨日、東京で猫が新しいスマートフォンを3台買いました。利用者は喜んでいる。"
KOREAN = "어제 비정규직 노동자들이 서울에서 미세먼지를 걱정했고 집으로 갔습니다."
THAI = "วันนี้อากาศดีมากเราจึงออกไปเดินเล่นที่สวนสาธารณะ"
AWKWARD = st.text(" .-_'\n<=aiIZ09éİßΣ\u0301\u0338\u200c\u00ad\u2019\u00a0कि\ud800") | st.text()


def words(text, **options):
    corpus = Corpus.from_texts([text], **options)
    return " ".join(corpus.vocabulary[w] for w in corpus.words)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("hi", "भारत की राजधानी दिल्ली है।", "भारत राजधानी दिल्ली"),
        ("ar", "الكِتَابُ فِي المـــدرسة", "الكِتَابُ المدرسة"),
        ("fa", "کتاب\u200cها\u200c و دانشگاه", "کتاب\u200cها دانشگاه"),
        ("none", "ශ්\u200dරී the", "ශ්\u200dරී the"),
        ("vi", unicodedata.normalize("NFD", "Việt Nẵng"), "việt nẵng"),
        ("fr", "L\u2019école d'été qu'il aime aujourd'hui", "école été aime"),
        ("it", "dell'università e l'acqua", "università acqua"),
        ("ca", "l'il·lusió", "il·lusió"),
        ("tr", "ISPARTA ve İstanbul'da", "ısparta istanbul"),
        ("de", "Die Straße und der Mensch", "straße mensch"),
        ("ru", "Это война", "война"),
        ("en", "İzmir Acme™ in 北京", "izmir acme 北京"),
    ],
)
def test_each_language_keeps_its_words_whole(language, text, expected):
    assert words(text, language=language) == expected


@pytest.mark.parametrize("options", [{}, {"phrases": ["no such phrase"]}], ids=["plain", "phrases"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cats &amp; dogs https://t.co/Ab3xY #pets @vet", "cats dogs pets vet"),
        ("cats &amp;amp; dogs &gt;&gt; mice&nbsp;hide", "cats dogs mice hide"),
        ("caf&eacute; don&#39;t na&#xEF;ve R&notes", "café naïve notes"),
        ("cats:HTTP://Example.com/a_b?c=de&fg=hi\ndogs", "cats dogs"),
        ("cats (www.pets.example/shop) pic.twitter.com/abc bit.ly/abc dogs", "cats dogs"),
        ("cats https://t.\u2026 dogs http\u2026 mice htt\u2026", "cats dogs mice"),
        (
            "cats http:\\/\\/t.co\\/abc http://pets.example/\u043a\u043e\u0442\u2014dogs",
            "cats dogs",
        ),
        ("cats news.bbc.co.uk example.org, jo.smith+pets@example.edu.", "cats"),
        (
            'cats<br /><a href="http://example.com/x">dogs</A> if xx<b and yy>zz',
            "cats dogs xx yy zz",
        ),
        (
            "Amazon.com runs node.js/react; awww.cute cats.Net gain",
            "amazon runs node js react awww cute cats net gain",
        ),
        ("the HTTP amp", "http amp"),
    ],
)
def test_addresses_and_html_are_not_words(text, expected, options):
    assert words(text, **options) == expected


def test_a_phrase_or_a_tokenizer_keeps_an_address():
    text = "booking.com booking AT&amp;T"
    assert words(text, phrases=["Booking.com", "AT&T"]) == "booking.com booking at&t"
    assert words(text, tokenizer=str.split) == "booking.com booking at&amp;t"


@given(st.lists(st.sampled_from(["cats", "purr,", "(dogs)", "é", "\n", "3.5"])), st.data())
def test_an_address_between_words_changes_none(pieces, data):
    place = data.draw(st.integers(0, len(pieces)))
    address = data.draw(
        st.from_regex(r"(https?://|www\.)[a-z]+\.[a-z]+/[!#-;=?-~]*", fullmatch=True)
    )
    assert words(" ".join([*pieces[:place], address, *pieces[place:]])) == words(" ".join(pieces))


@pytest.mark.parametrize(
    "unit", ["a.", "a@", "a.co", "&amp;", "<a b=", "a+", ":/", "a@a.", '\u05d0"']
)
def test_a_long_run_of_near_addresses_takes_no_longer_than_its_length(unit):
    start = time.process_time()
    Corpus.from_texts([unit * 30_000 + ".co/"])
    assert time.process_time() - start < 5  # a quadratic search takes minutes


@pytest.mark.parametrize(
    ("language", "spellings"),
    [
        ("he", ['צה"ל', "צה״ל", "צה”ל", "צה''ל", "צה&quot;ל"]),
        ("he", ['ח"כים', "ח״כים"]),
        ("he", ["ג'ירפה", "ג׳ירפה"]),
        ("fa", ["کتابی", "كتابي", "کتابى"]),
        ("ar", ["كبيرة", "کبیرة"]),
        ("ro", ["știință", "ştiinţă", "ŞTIINŢĂ", "s\u0327tiint\u0326ă"]),
        ("tr", ["güneş", "güneș"]),
        ("ru", ["ёлка", "ёлка", "елка"]),
        ("en", ["کتاب", "کتاب", "كتاب"]),
        ("none", ["güneş", "güneş", "güneș"]),
    ],
)
def test_each_way_to_type_a_word_gives_that_one_word(language, spellings):
    corpus = Corpus.from_texts(spellings, language=language)
    assert corpus.lengths.tolist() == [1] * len(spellings)
    assert corpus.vocabulary == [spellings[0].replace('"', "״")]
    trained = Corpus.from_texts(spellings[:1], language=language)
    assert trained.encode(spellings).num_tokens == len(spellings)


def test_quotation_marks_and_stop_words_survive_respelling():
    assert words('"שלום" ל"הארץ"', language="he") == "שלום הארץ"
    assert words("şi și ţară", language="ro") == "țară"


def test_a_fit_saved_under_the_first_rules_keeps_them():
    texts = ["ţară &amp; țară http://t.co/abc", 'צה"ל']
    dataset = Corpus.from_texts(texts, language="ro", stop_words=[], rules=1).to_dataset()
    assert "rules" not in json.loads(dataset.attrs["preparation"])  # as in all earlier files
    old = Corpus.from_dataset(dataset)
    assert old.vocabulary == ["abc", "amp", "co", "http", "ţară", "țară", "צה"]
    for saved in (old, Corpus.from_dataset(old.to_dataset())):
        assert saved.encode(texts).same_as(old)
        assert saved.encode(Corpus.from_texts(texts, language="ro")).same_as(old)
        assert saved.prepare(texts).same_as(old)
    new = Corpus.from_dataset(Corpus.from_texts(texts, language="ro").to_dataset())
    assert new.encode(texts).lengths.tolist() == [2, 1]


def test_stemmers_follow_the_language():
    assert words("Häuser Haus Haus", language="de", stemmer="snowball") == "haus haus haus"


@given(st.lists(AWKWARD, max_size=4), st.sampled_from(["en", "fr", "tr"]))
@pytest.mark.filterwarnings("ignore:language is")
def test_cutting_bytes_first_changes_no_word(texts, language):
    preparation = Preparation.create(language=language, min_length=1)
    codes, offsets, types = preparation.code(texts)
    for doc, text in enumerate(texts):
        tokens = splitting.find_tokens(preparation.normalise(preparation._plain(text)))
        found = [types[code] for code in codes[offsets[doc] : offsets[doc + 1]]]
        expected = filter(None, preparation._filter(tokens))
        assert [w.replace("ς", "σ") for w in found] == [w.replace("ς", "σ") for w in expected]


def test_documents_keep_their_bounds_across_blocks(monkeypatch):
    texts = ["", "the cats\u2014dogs", "", "of the", "mice the birds", "cats", ""]
    whole = Corpus.from_texts(texts)
    monkeypatch.setattr(coding, "_BLOCK", 2)
    assert Corpus.from_texts(texts).same_as(whole)
    assert whole.lengths.tolist() == [0, 2, 0, 0, 2, 1, 0]


@pytest.mark.parametrize(
    ("language", "module", "text", "expected", "phrase"),
    [
        ("zh", "rjieba", CHINESE, "北京大学 研究 人工智能 猫 喜欢 足球比赛", "研究人工智能"),
        ("ja", "fugashi", JAPANESE, "東京 猫 スマートフォン 利用者", "新しいスマートフォン"),
        ("ko", "kiwipiepy", KOREAN, "비정규직 노동자 서울 미세 먼지 걱정 집", "미세먼지"),
    ],
)
def test_segmenters_keep_content_words(language, module, text, expected, phrase):
    pytest.importorskip(module)
    assert words(text, language=language) == expected
    assert phrase in words(text, language=language, phrases=[phrase]).split()
    foreign = f"The Café\0 https://example.org/page \ud800 {text}"
    assert words(foreign, language=language) == f"café {expected}"
    corpus = Corpus.from_texts(["", f"{text}\n" * 120, None, text], language=language)
    size = len(expected.split())
    assert corpus.lengths.tolist() == [0, 120 * size, 0, size]
    assert corpus.encode([text, expected.split()[0]]).lengths.tolist() == [size, 1]


def test_a_missing_segmenter_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install rjieba.*"\.\[zh\]"'):
        words(CHINESE, language="zh")


@pytest.mark.parametrize(
    ("text", "language", "advice"),
    [
        (CHINESE, "en", 'language="zh"'),
        (CHINESE * 2, "ja", 'language="zh"'),
        (CHINESE, "ko", 'language="zh"'),
        (JAPANESE, "none", 'language="ja"'),
        (JAPANESE, "zh", 'language="ja"'),
        (KOREAN, "en", 'language="ko"'),
        (THAI, "th", "tokenizer="),
    ],
)
def test_the_wrong_language_is_refused_by_name(text, language, advice):
    with pytest.raises(ValueError, match=advice):
        words(text, language=language)


def test_quotations_and_segmented_text_still_read():
    quoting = "The banner over the gate reads 中华人民共和国万岁, or 北京 to some"
    assert words(quoting) == "banner gate reads 北京"
    assert words("北京大学 研究 人工智能", language="none") == "北京大学 研究 人工智能"
    assert words("서울 먼지", language="none") == "서울 먼지"
    with pytest.warns(UserWarning, match="1 of the 21 documents are Chinese"):
        corpus = Corpus.from_texts(["cats"] * 20 + [CHINESE])
    assert corpus.vocabulary == ["cats"]


def test_phrases_are_kept_whole():
    phrases = ["New York", "New York Times", "Bank of England", "covid-19", "C++"]
    text = "New York's Bank of England, the new-york times; new. York has COVID 19 and c++ banks"
    expected = "new_york bank_of_england new_york_times new york covid-19 c++ banks"
    assert words(text, phrases=phrases) == expected
    corpus = Corpus.from_texts([text], phrases=phrases)
    assert corpus.encode(["in new york", "of england"]).lengths.tolist() == [1, 0]
    assert corpus.positions(["New York", "new_york"]).tolist() == [5, 5]


def test_stop_words_can_be_added():
    assert words("the cat sat", extra_stop_words=["CAT"]) == "sat"


def test_a_tokenizer_decides_what_a_word_is():
    found = words("The|#Cats|,|2020|x|big|deal", tokenizer=lambda t: t.split("|"), phrases=["a|b"])
    assert found == "#cats 2020 x big deal"
    assert words("a big deal", tokenizer=str.split, phrases=["big deal"]) == "big_deal"
    assert words(THAI, language="th", tokenizer=lambda text: [text[:3]], stop_words=[]) == THAI[:3]


@pytest.mark.parametrize("family", ["topics", "classifier"])
def test_a_loaded_fit_asks_for_its_tokenizer_again(family, tmp_path):
    def split(text):
        return text.split("/")

    corpus = Corpus.from_texts(["x-1/y", "y/z/z"], tokenizer=split, phrases=["y z"])
    fit = lz.LSA(1).fit(corpus) if family == "topics" else lz.MaxEnt().fit(corpus, y=[0, 1])
    use = type(fit).transform if family == "topics" else type(fit).predict_proba
    fit.save(tmp_path / "fit.nc")
    loaded = lz.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="with_tokenizer"):
        use(loaded, ["x-1/z"])
    expected = use(fit, ["x-1/z"])
    assert (use(loaded.with_tokenizer(split), ["x-1/z"]) == expected).all(axis=None)
    assert (use(loaded, [["x-1", "z"]]) == expected).all(axis=None)


def test_any_tokenizer_lets_a_corpus_be_pickled():
    own = Corpus.from_texts(["a1 b"], tokenizer=lambda text: text.split())
    assert pickle.loads(pickle.dumps(own)).same_as(own)
    named = pickle.loads(pickle.dumps(Corpus.from_texts(["a1 b"], tokenizer=str.split)))
    assert named.encode("b").num_tokens == copy.deepcopy(own).encode("b").num_tokens == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"language": "german"}, "language must be one of.*'de'"),
        ({"language": "de", "stemmer": "porter"}, "English only"),
        ({"language": "zh", "stemmer": "snowball"}, "no stemmer"),
        ({"phrases": "new york"}, "phrases must be a list"),
        ({"extra_stop_words": [1]}, "each a string"),
        ({"rules": 3}, "from 1 to 2"),
        ({"stop_words": pd.DataFrame({"word": ["cats"]})}, "one column"),
        ({"tokenizer": "split"}, "must be a function"),
        ({"tokenizer": str.lower}, "list of strings"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        words("cats", **options)
