"""Dirichlet and categorical draws, and the Dirichlet-multinomial given its concentration."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from latentzoo.kernels.topics.gammas import log_gamma_draws
from latentzoo.models.priors import Gamma


def dirichlet_draws(rng: np.random.Generator, concentration: np.ndarray, *count: int) -> np.ndarray:
    """Draw a Dirichlet vector along the last axis for each row, or `count` draws of them all."""
    logs = log_gamma_draws(rng, np.broadcast_to(concentration, (*count, *concentration.shape)))
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def choose(rng: np.random.Generator, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Draw a column for each of `rows` from that row of a table of probabilities."""
    cumulative = np.cumsum(table, axis=1)
    target = rng.random(len(rows)) * cumulative[rows, -1]
    # A binary search of all rows at once, for how many of a row's sums the target has reached.
    last, chosen = table.shape[1] - 1, np.zeros(len(rows), np.int32)
    for bit in reversed(range(last.bit_length())):
        further = np.minimum(chosen + (1 << bit), last)
        chosen = np.where(cumulative[rows, further - 1] <= target, further, chosen)
    return chosen


class Urns(NamedTuple):
    """Rows of counts, each from a Polya urn with the same starting weights.

    A component with weight ``a`` and count ``n`` contributes ``a (a + 1) ... (a + n - 1)`` to the
    likelihood. So all that matters is how many counts exceed each ``j``, for each weight.
    """

    weight: np.ndarray  # which weight
    level: np.ndarray  # j
    number: np.ndarray  # how many of that weight's counts exceed j
    totals: np.ndarray  # the distinct sums of the non-empty rows
    rows: np.ndarray  # how many rows have each sum
    copies: int  # how many components share each weight

    @classmethod
    def tally(
        cls, counts: np.ndarray, weight: np.ndarray, totals: np.ndarray, copies: int = 1
    ) -> "Urns":
        """Summarise the non-zero `counts`, given the index of each one's weight."""
        highest = np.zeros(weight.max(initial=0) + 1, counts.dtype)
        np.maximum.at(highest, weight, counts)
        ends = np.cumsum(highest)
        begins = ends - highest
        histogram = np.bincount(begins[weight] + counts - 1, minlength=ends[-1] + 1)
        from_here = np.cumsum(histogram[::-1])[::-1]
        owner = np.repeat(np.arange(len(highest)), highest)
        level = np.arange(ends[-1]) - begins[owner]
        number = from_here[:-1] - from_here[ends[owner]]
        return cls(owner, level, number, *np.unique(totals[totals > 0], return_counts=True), copies)

    @classmethod
    def pooled(cls, parts: Sequence["Urns"]) -> "Urns":
        """Join the summaries of different rows."""
        *arrays, copies = zip(*parts, strict=True)
        weight, level, number, totals, rows = map(np.concatenate, arrays)
        cells, position = np.unique(weight << 32 | level, return_inverse=True)
        distinct, which = np.unique(totals, return_inverse=True)
        number, rows = np.bincount(position, number), np.bincount(which, rows)
        return cls(
            cells >> 32, cells % 2**32, number.astype(int), distinct, rows.astype(int), copies[0]
        )

    def log_likelihood(self, weights: np.ndarray) -> float:
        """Return the log probability of one ordering of the draws from the urns."""
        total = self.copies * weights.sum()
        rising = (self.number * np.log(weights[self.weight] + self.level)).sum()
        return float(rising + (self.rows * (gammaln(total) - gammaln(total + self.totals))).sum())

    def log_joint(self, weights: np.ndarray, prior: Gamma | None) -> float:
        """Return `log_likelihood`, plus the log density of the weights if they have a prior."""
        return self.log_likelihood(weights) + (prior.log_density(weights) if prior else 0)

    def resample(self, weights: np.ndarray, prior: Gamma, rng: np.random.Generator) -> np.ndarray:
        """Update the weights by moves that leave their posterior unchanged."""
        return self._rescale(self._gibbs(weights, prior, rng), prior, rng)

    def tables(self, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw how many of the draws came from each starting weight, rather than from a count."""
        own = weights[self.weight]
        opened = rng.binomial(self.number, own / (own + self.level))
        return np.bincount(self.weight, opened, len(weights))

    def _gibbs(self, weights: np.ndarray, prior: Gamma, rng: np.random.Generator) -> np.ndarray:
        # Given table counts and a beta variable for each row (Teh, Jordan, Beal and Blei, 2006),
        # the weights are independent gammas.
        tables, totals = self.tables(weights, rng), np.repeat(self.totals, self.rows)
        kept = log_gamma_draws(rng, np.full(len(totals), self.copies * weights.sum()))
        log_betas = kept - np.logaddexp(kept, np.log(rng.standard_gamma(totals)))
        rate = prior.rate - self.copies * log_betas.sum()
        return np.maximum(rng.standard_gamma(prior.shape + tables) / rate, 1e-300)

    def _rescale(self, weights: np.ndarray, prior: Gamma, rng: np.random.Generator) -> np.ndarray:
        # With short rows nearly every draw opens a table, and `_gibbs` barely moves the sum of the
        # weights. So sample a factor common to all of them.
        return rescale(lambda scaled: self.log_joint(scaled, prior), weights, rng)


def rescale(
    log_density: Callable[[np.ndarray], float], values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Slice sample (Neal, 2003) the log of a factor common to some positive values."""

    def height(shift: float) -> float:
        return log_density(values * np.exp(shift)) + values.size * shift

    level, low = height(0) - rng.standard_exponential(), -rng.random()
    high = low + 1
    while height(shift := rng.uniform(low, high)) < level:
        low, high = (shift, high) if shift < 0 else (low, shift)
    return values * np.exp(shift)


def log_polya(prior: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> float:
    """Return the log probability of drawing `columns` from the Polya urns in `rows` of `prior`.

    This is the textbook formula on dense counts, for checking the samplers.
    """
    after = prior.astype(float)
    np.add.at(after, (rows, columns), 1)
    cells = gammaln(after[prior > 0]) - gammaln(prior[prior > 0])
    total = cells.sum() - (gammaln(after.sum(axis=1)) - gammaln(prior.sum(axis=1))).sum()
    return -np.inf if after[prior == 0].any() else float(total)
