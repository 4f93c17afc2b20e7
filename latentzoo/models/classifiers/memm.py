"""The maximum-entropy Markov model, and its globally normalised form."""

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from latentzoo.data import Examples, Sequences
from latentzoo.data.checks import check_choice, sequence_lengths, whole_number
from latentzoo.data.columns import plain
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime.chains import row
from latentzoo.kernels.hmm.blocks import Weights
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Steps
from latentzoo.models.base import Simulation, resolve_seed
from latentzoo.models.classifiers.shared.fit import ClassifierFit
from latentzoo.models.classifiers.shared.model import LogLinear, scores
from latentzoo.models.classifiers.shared.words import word_features

_PRUNED = 20_000  # above this many tokens, default features that occur once are left out


def _previous(data: Any) -> np.ndarray:
    """Return each step's previous label, or one past the last label at the start of a sequence."""
    previous = np.roll(data.labels, 1)
    previous[data.offsets[:-1]] = len(data.classes)
    return previous


def _tokens(data: Any) -> Sequences:
    sequences = None if isinstance(data, str) else Sequences.of(data).without_absent()
    if sequences is None or (
        len(sequences) == 1 and all(" " in str(x) for x in sequences.alphabet())
    ):
        raise ValueError("a tagger takes lists of tokens, not texts; split each text into words")
    return sequences


def _logits(xp: Any, table: Any, params: Any, data: Examples) -> Any:
    """Add the weights out of each step's true previous label, in any array library."""
    return table + xp.concatenate([params["transition"], params["initial"][None]])[_previous(data)]


class MEMMFit(ClassifierFit):
    """A fitted tagger. Results come in the form of the data: an array, a Series, or a list."""

    def with_features(self, features: Callable[..., Any]) -> Self:
        """Return a loaded fit with its feature function, which a file cannot hold, given again."""
        return self._with_model(dataclasses.replace(self.model, features=features))

    def _probabilities(self, examples: Examples, params: Arrays) -> np.ndarray:
        steps, *chain = self.model.chain(examples, params)
        return steps.marginals(*chain, "smoothed")

    def _best(self, examples: Examples, max_draws: int) -> np.ndarray:
        params = {name: self.params[name].values for name in self.model.variables}
        steps, *chain = self.model.chain(examples, params)
        return steps.path(*chain)[1]

    def _like(self, data: Any, examples: Any, rows: np.ndarray) -> Any:
        if data is None or isinstance(data, Examples):
            return np.split(rows, examples.offsets[1:-1])
        return _tokens(data).like(rows, self.classes, "label")


@dataclass(frozen=True, kw_only=True, repr=False)
class MEMM(LogLinear[MEMMFit]):
    """The maximum-entropy Markov model (McCallum, Freitag and Pereira, 2000).

    It is `MaxEnt`, with the previous label as one more feature. For each step t::

        weight[t] = intercept + features[t] @ coef + transition[label[t - 1]], or initial at t = 0
        label[t]  ~ Categorical(softmax(weight[t]))

    With ``normalise="sequence"``, a path's probability is instead proportional to the exponential
    of its summed weights. That is a linear-chain conditional random field (Lafferty, McCallum and
    Pereira, 2001), in which later words can overturn an earlier choice.

    Parameters
    ----------
    normalise : {"step", "sequence"}
    features : function, optional
        ``features(tokens, position)`` returns the names of indicators, or a mapping from names to
        numbers and strings. A saved fit does not hold it; see `MEMMFit.with_features`.
    default_features : bool
        Whether to use the word, its neighbours, and their affixes and shapes as well.
    prior_scale, intercept_scale, scale_columns, classes
        As for `MaxEnt`.

    Examples
    --------
    >>> words, tags = [["the", "dog", "runs"], ["a", "cat", "naps"]], [["D", "N", "V"]] * 2
    >>> MEMM().fit(words, y=tags).predict(["a", "dog", "barks"]).tolist()
    ['D', 'N', 'V']
    """

    normalise: str = "step"
    features: Any = None
    default_features: bool = True
    prior_scale: float = 1.0
    intercept_scale: Any = None
    scale_columns: bool = True
    classes: Any = None

    fit_type: ClassVar[type] = MEMMFit
    _looser: ClassVar[tuple[int, float]] = 10**5, 3e-3  # the tags have settled by then
    variables: ClassVar[dict[str, tuple[str, ...]]] = {
        "coef": ("feature", "label"),
        "intercept": ("label",),
        "initial": ("label",),
        "transition": ("label", "next_label"),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("normalise", self.normalise, ("step", "sequence"))
        check_choice("default_features", self.default_features, (False, True))
        if not (callable(self.features) or (self.features is None and self.default_features)):
            raise ValueError("features must be a function of the tokens and a position")

    def examples(
        self, data: Any, y: Any, like: Examples | None = None, *, any_label: bool = False
    ) -> Examples:
        """Return sequences as examples with any labels, and the features of `like` if given."""
        classes = None if any_label else self.classes
        if isinstance(data, Examples):
            if data.offsets is None or y is not None:
                raise ValueError("MEMM takes sequences of tokens, or a simulation's data alone")
            examples, classes = data, classes or data.classes
            y = None if data.labels is None else np.array(data.classes)[data.labels]
        else:
            data = _tokens(data) if y is None else _tokens(data).with_states(y)
            examples = self._features(data, prune=like is None and data.num_steps > _PRUNED)
            is_whole = data.states is not None and (data.states >= 0).all()
            if y is not None and not is_whole:
                raise ValueError("MEMM needs a label for every token")
            y = np.array(data.state_names)[data.states] if is_whole else None
        examples = examples if like is None else like.encode(examples)
        if y is None:
            return examples
        return examples.labelled(y, classes)

    def _features(self, data: Sequences, prune: bool = False) -> Examples:
        types = [*(str(plain(symbol)) for symbol in data.alphabet()), ""]
        codes, offsets = data.codes(data.alphabet()) % len(types), data.offsets
        parts = [word_features(types, codes, offsets, 1 + prune)] if self.default_features else []
        if self.features is not None:
            words = np.array(types, object)[codes]
            sentences = (words[a:b].tolist() for a, b in itertools.pairwise(offsets))
            rows = (self.features(tokens, t) for tokens in sentences for t in range(len(tokens)))
            parts.append(Examples.from_mappings(rows))
        if len(parts) == 1:
            return dataclasses.replace(parts[0], offsets=offsets)
        own = ~np.isin(np.array(parts[1].features, object), np.array(parts[0].features, object))
        names = (*parts[0].features, *itertools.compress(parts[1].features, own))
        matrix = sparse.hstack([parts[0].matrix, parts[1].matrix[:, own]], format="csr")
        return Examples(matrix, names, "mappings", offsets=offsets)

    def simulate(
        self,
        num_steps: Any,
        *,
        num_sequences: int | None = None,
        num_symbols: int = 5,
        num_labels: int = 3,
        seed: int | None = None,
    ) -> Simulation:
        """Draw tokens from "w0", "w1" and so on, weights from their prior, and labels from both."""
        rng, lengths = (
            np.random.default_rng(resolve_seed(seed)),
            sequence_lengths(num_steps, num_sequences),
        )
        symbols = tuple(f"w{n}" for n in range(whole_number("num_symbols", num_symbols)))
        codes = rng.integers(num_symbols, size=(sum(lengths), 1))
        tokens = Sequences(codes, np.cumsum([0, *lengths]), symbols, many=True)
        return self._simulate(self._features(tokens), num_labels, rng)

    def to_numpyro(self, data: Any, y: Any = None) -> Callable[..., dict[str, Any]]:
        """Return the model as a plain NumPyro function, in which the labels are a factor."""
        import numpyro

        model, data, _ = self.prepare(data, y, None)
        declare, likelihood = model._numpyro_params(data), model.jax_log_likelihood(data)

        def memm() -> dict[str, Any]:
            params = declare()
            numpyro.factor("labels", likelihood(params))
            return params

        return memm

    def jax_log_likelihood(self, data: Any) -> Callable[[dict[str, Any]], Any]:
        """Return the log-likelihood as a JAX function of the parameters."""
        import jax.numpy as jnp

        from latentzoo.kernels.hmm import marginal
        from latentzoo.models.classifiers.shared.objective import label_log_probabilities
        from latentzoo.models.classifiers.shared.products import multiplier

        times, size = multiplier(*data.factors or [data.matrix]), len(self.classes)
        steps, moves = Steps(data.offsets, size), np.zeros((size + 1, size))
        np.add.at(moves, (_previous(data), data.labels), 1)
        out_of = multiplier(sparse.eye_array(size + 1, format="csr")[_previous(data)])

        def total(params: dict[str, Any]) -> Any:
            table = times(params["coef"]) + params["intercept"]
            links = jnp.vstack([params["transition"], params["initial"]])
            if self.normalise == "step":
                return label_log_probabilities(table + out_of(links), data.labels).sum()
            own = (
                jnp.where(data.labels[:, None] == jnp.arange(size), table, 0).sum()
                + (moves * links).sum()
            )
            return own - marginal.log_likelihood(
                steps, Links(links[-1], links[:-1], jnp.zeros(size)), table.T
            )

        return total

    def to_pymc(self, data: Any, y: Any = None) -> Any:
        """Return the model as a ``pm.Model``."""
        import pymc as pm
        import pytensor.tensor as pt

        from latentzoo.models.sequences.shared.pymc_ops import LogLikelihood

        model, data, _ = self.prepare(data, y, None)
        with pm.Model(coords=model.coords(data)) as memm:
            params, table = model._pymc_params(data)
            logits = _logits(pt, table, params, data)
            if self.normalise == "step":
                pm.Categorical("labels", logit_p=logits, observed=data.labels)
            else:
                paths = LogLikelihood(Steps(data.offsets, len(model.classes)), linked=True)
                links = params["initial"], params["transition"], pt.zeros(len(model.classes))
                paths.compile_now(links)
                own = logits[np.arange(len(data)), data.labels].sum()
                pm.Potential("labels", own - paths(table.T, *links)[0])
        return memm

    def chain(self, data: Any, params: Arrays) -> tuple[Steps, Weights, Any]:
        """Return the steps, links and table whose paths have the labels' probabilities.

        A step's normaliser depends on the previous label alone, so it joins that step's table.
        """
        table, moves = scores(data, params), params["transition"]
        if self.normalise == "step":
            top, highest = table[1:].max(axis=1, keepdims=True), moves.max(axis=1)
            sums = np.exp(table[1:] - top) @ np.exp(moves.T - highest)
            normalisers = np.log(np.maximum(sums, 1e-300)) + top + highest
            normalisers[data.offsets[1:-1] - 1] = 0
            table[:-1] -= normalisers
        links = Weights.of(Links(params["initial"], moves, np.zeros(len(moves))))
        return Steps(data.offsets, len(moves)), links, lambda span: table[span].T

    def unit_log_likelihoods(self, data: Any, params: Arrays) -> np.ndarray:
        """Return the log probability of each sequence's labels."""
        logits = _logits(np, scores(data, params), params, data)
        logits = log_softmax(logits, axis=1) if self.normalise == "step" else logits
        own = np.add.reduceat(logits[np.arange(len(data)), data.labels], data.offsets[:-1])
        if self.normalise == "step":
            return own
        steps, links, table = self.chain(data, params)
        return own - steps.log_likelihoods(links, table)

    def log_likelihood(self, data: Any, draws: Arrays) -> np.ndarray:
        """Return the log-likelihood under each draw, by a textbook recursion."""
        if self.normalise == "step":
            each = (row(draws, i) for i in range(len(draws["coef"])))
            return np.array([self.unit_log_likelihoods(data, params).sum() for params in each])
        table = data.matrix.toarray() @ draws["coef"] + draws["intercept"][:, None]
        total = np.zeros(len(table))
        for begin, end in itertools.pairwise(data.offsets):
            paths = draws["initial"] + table[:, begin]
            total += paths[:, data.labels[begin]]
            for t in range(begin + 1, end):
                weights = draws["transition"] + table[:, t, None]
                paths = logsumexp(paths[..., None] + weights, axis=1)
                total += weights[:, data.labels[t - 1], data.labels[t]]
            total -= logsumexp(paths, axis=1)
        return total

    def redraw(self, data: Examples, state: Arrays, rng: np.random.Generator) -> Examples:
        """Draw new labels for the same tokens."""
        steps, links, table = self.chain(data, state)
        return dataclasses.replace(
            data, labels=steps.path(links, table, int(rng.integers(2**63)))[1]
        )

    def checking_case(self, seed: int, tiny: bool = False) -> tuple[Self, Simulation]:
        """Return a small problem under unit priors, whose only features are the words."""
        model = self._replace(
            features=_word_alone,
            default_features=False,
            prior_scale=1,
            intercept_scale=1,
            classes=3,
        )
        return model, model.simulate(
            4 if tiny else 8, num_sequences=2 if tiny else 20, num_symbols=3, seed=seed
        )


def _word_alone(tokens: list[str], position: int) -> list[str]:
    return [tokens[position]]
