"""MaxEnt beside scikit-learn on 20ng, and the taggers beside CRFsuite on the English Web Treebank.

Each of our runs is a new process, so its time includes compilation.
"""

import gzip
import itertools
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from common import print_row, print_setting, text_folder, timed
from scipy.special import log_softmax

import latentzoo as lz


def newsgroups() -> tuple[lz.Corpus, list[str]]:
    """Return the training posts and their groups."""
    with gzip.open(text_folder() / "20ng/corpus.tsv.gz", "rt") as lines:
        rows = [row for line in lines if (row := line.rstrip().split("\t"))[1] == "train"]
    return lz.Corpus.from_tokens(row[0].split() for row in rows), [row[2] for row in rows]


def maxent(is_ours: bool) -> tuple[float, float]:
    """Return the seconds and the objective, with the same prior and each one's own tolerance."""
    from sklearn.linear_model import LogisticRegression

    corpus, groups = newsgroups()
    if is_ours:
        seconds, fit = timed(lz.MaxEnt(intercept_scale=np.inf).fit, corpus, y=groups)
        return seconds, fit.history[-1]
    seconds, peer = timed(
        LogisticRegression(max_iter=1000).fit, counts := corpus.to_matrix(), groups
    )
    logs = log_softmax(peer.decision_function(counts), axis=1)
    return seconds, logs[range(len(groups)), peer.classes_.searchsorted(groups)].sum() - (
        peer.coef_**2
    ).sum() / 2


def treebank() -> list[lz.Sequences]:
    """Return the training, development and test sets."""
    folder = text_folder().parent / "sequences/ud_english_ewt"
    return [
        lz.read_tagged(folder / f"en_ewt-ud-{part}.conllu.xz") for part in ("train", "dev", "test")
    ]


def tags_of(data: Any) -> np.ndarray:
    """Return every word's tag."""
    return np.array(data.state_names)[data.states]


def accuracies(tagger: Any, sets: list[lz.Sequences]) -> list[float]:
    """Return the percentage of words tagged right in each set."""
    return [100 * np.mean(np.concatenate(tagger(data)) == tags_of(data)) for data in sets]


def ours(model: Any, engine: Any = None) -> tuple[float, ...]:
    """Return the seconds, both accuracies, and the peak memory in GB."""
    train, *held = treebank()
    seconds, fit = timed(model.fit, train, engine)
    scores = accuracies(fit.decode if isinstance(model, lz.HMM) else fit.predict, held)
    return seconds, *scores, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def crfsuite(iterations: int) -> tuple[float, ...]:
    """As `ours`, by L-BFGS with the word, its neighbours, its affixes and its case as features."""
    import pycrfsuite

    def features(data: Any) -> Any:
        words = np.asarray(data, object).tolist()
        for a, b in itertools.pairwise(data.offsets):
            lower = ["", *(word.lower() for word in words[a:b]), ""]
            yield [
                [
                    "bias",
                    *(f"w{n}={lower[t + 1 + n]}" for n in (-1, 0, 1)),
                    *(f"s{n}={word[-n:]}" for n in (1, 2, 3)),
                    *(f"p{n}={word[:n]}" for n in (1, 2)),
                    f"case={word.istitle()}{word.isupper()}{word.isdigit()}",
                ]
                for t, word in enumerate(words[a:b])
            ]

    def learn(path: str) -> None:
        trainer = pycrfsuite.Trainer(
            params={"c2": 0.1, "max_iterations": iterations}, verbose=False
        )
        for rows, tags in zip(
            features(train), np.split(tags_of(train), train.offsets[1:-1]), strict=True
        ):
            trainer.append(rows, tags.tolist())
        trainer.train(path)

    (train, *held), tagger = treebank(), pycrfsuite.Tagger()
    with tempfile.NamedTemporaryFile() as file:
        seconds, _ = timed(learn, file.name)
        tagger.open(file.name)
        scores = accuracies(lambda data: list(map(tagger.tag, features(data))), held)
    return seconds, *scores, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    """Print both tables."""
    print_setting("scikit-learn", "python-crfsuite")
    crf = lz.MEMM(normalise="sequence")
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        print_row("Classifier", "Seconds", "Objective")
        for name, is_ours in (("scikit-learn", False), ("MaxEnt", True)):
            seconds, objective = pool.submit(maxent, is_ours).result()
            print_row(name, f"{seconds:.1f}", f"{objective:.2f}")
        print()
        print_row("Tagger", "Seconds", "Dev, %", "Test, %", "Peak, GB")
        for name, *job in (
            *((f"CRFsuite, {n} iterations", crfsuite, n) for n in (50, 100)),
            ("HMM", ours, lz.HMM(17, "categorical")),
            ("MEMM", ours, lz.MEMM()),
            ("MEMM by sequence", ours, crf),
            *((f"The same, {n} iterations", ours, crf, lz.MAP(max_iterations=n)) for n in (10, 15)),
        ):
            seconds, *rest = pool.submit(*job).result()
            print_row(name, f"{seconds:.1f}", *(f"{value:.2f}" for value in rest))


if __name__ == "__main__":
    main()
