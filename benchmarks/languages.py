"""Topics of Korean, Chinese and Japanese raw text, scored against the corpora's own labels.

Both libraries get the same tokens, a topic for each label, the same fixed priors and one chain of
the same length. A document is assigned to its largest topic. Name languages to run only those.
"""

import sys

import numpy as np
import pandas as pd
import tomotopy
from common import ALPHA, ETA, print_row, print_setting, text_folder, timed, token_lists
from sklearn.metrics import normalized_mutual_info_score

import latentzoo as lz

FILES = {
    "ko": "ko_petitions/petitions.jsonl.gz",
    "zh": "zh_thucnews/thucnews.jsonl.gz",
    "ja": "ja_livedoor/livedoor.jsonl.gz",
}
SEEDS, WARMUP, DRAWS = range(4), 400, 100


def ours(corpus: lz.Corpus, num_topics: int, seed: int) -> np.ndarray:
    """Return each document's largest topic."""
    engine = lz.Gibbs(warmup=WARMUP, draws=DRAWS, chains=1)
    fit = lz.LDA(num_topics, alpha=ALPHA, eta=ETA).fit(corpus, engine, seed=seed)
    return fit.params["doc_topic"].values.argmax(axis=1)


def theirs(corpus: lz.Corpus, num_topics: int, seed: int) -> np.ndarray:
    """Return each document's largest topic in tomotopy's last sweep."""
    model = tomotopy.LDAModel(k=num_topics, alpha=ALPHA, eta=ETA, seed=seed)
    model.optim_interval = 0
    for words in token_lists(corpus):
        model.add_doc(words)
    model.train(WARMUP + DRAWS, workers=1)
    return np.array([doc.get_topic_dist().argmax() for doc in model.docs])


def agreement(labels: np.ndarray, topics: np.ndarray) -> tuple[float, float]:
    """Return the normalised mutual information and the purity."""
    purity = pd.crosstab(topics, labels).max(axis=1).sum() / len(labels)
    return normalized_mutual_info_score(labels, topics), purity


def main() -> None:
    print_setting("tomotopy", "kiwipiepy", "rjieba", "fugashi")
    print(f"Mean and standard deviation over {len(SEEDS)} seeds.\n")
    print_row("Corpus", "Tokens", "Reading, s", "NMI", "tomotopy", "Purity", "tomotopy")
    print_row(*["---"] * 7)
    for language in sys.argv[1:] or FILES:
        seconds, corpus = timed(lz.read_corpus, text_folder() / FILES[language], language=language)
        corpus = corpus.take(corpus.lengths > 0)  # tomotopy skips empty documents
        labels = corpus.metadata["label"].to_numpy()
        scores = [
            [agreement(labels, fit(corpus, len(set(labels)), seed)) for fit in (ours, theirs)]
            for seed in SEEDS
        ]
        by_column = np.transpose(scores).reshape(4, -1)
        cells = [f"{runs.mean():.3f} ± {runs.std(ddof=1):.3f}" for runs in by_column]
        print_row(FILES[language].split("/")[0], f"{corpus.num_tokens:,}", f"{seconds:.1f}", *cells)


if __name__ == "__main__":
    main()
