"""How well five topics of raw BBC news line up with its five sections, beside tomotopy.

Both get the same tokens, and otherwise their own defaults; tomotopy runs as many sweeps as one of
our chains. A document's cluster is its largest topic.
"""

import numpy as np
import pandas as pd
import peers
from common import print_row, print_setting, text_folder
from sklearn.metrics import normalized_mutual_info_score

import latentzoo as lz

SEEDS = range(5)


def main() -> None:
    """Print the normalised mutual information for each seed."""
    path = text_folder() / "bbc/raw.jsonl.xz"
    corpus, sections = lz.read_corpus(path), pd.read_json(path, lines=True)["label"]
    print_setting("tomotopy")
    print_row("Seed", "latentzoo", "Its chains, singly", "tomotopy")

    def nmi(doc_topic: np.ndarray) -> str:
        return f"{normalized_mutual_info_score(sections, np.argmax(doc_topic, axis=1)):.3f}"

    for seed in SEEDS:
        fit = lz.LDA(5).fit(corpus, seed=seed)
        singly = " ".join(nmi(fit.chain_means(c)["doc_topic"]) for c in range(len(fit.chains)))
        model = peers.tomotopy_model(corpus, 5, seed + 1, fixed=False)
        model.train(1500, workers=1)
        peer = nmi(np.array([doc.get_topic_dist() for doc in model.docs]))
        best = nmi(fit.params["doc_topic"].values)
        print_row(seed, best, singly, peer)


if __name__ == "__main__":
    main()
