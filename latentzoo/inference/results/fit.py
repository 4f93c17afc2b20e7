"""What every engine returns."""

import dataclasses
import functools
import textwrap
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data.checks import check_choice, whole_number
from latentzoo.data.display import Displayed
from latentzoo.data.outputs import PathLike, check_writable
from latentzoo.inference.engines import EM, MAP, VI, Direct, Engine, Gibbs, Given
from latentzoo.inference.protocols import Arrays, fixed_values, sizes
from latentzoo.inference.results import diagnostics, intervals, modes, storage
from latentzoo.inference.results.compat import inference_data
from latentzoo.inference.results.draws import NO_DATA, Draws
from latentzoo.inference.results.modes import MINOR, Consensus
from latentzoo.inference.results.relabel import align_chains, reorder
from latentzoo.inference.results.sharing import stripped
from latentzoo.inference.results.tidy import long_table
from latentzoo.inference.results.trust import describe, on_drift, on_separate_modes
from latentzoo.inference.runtime.chains import Chain, Options, row
from latentzoo.inference.runtime.checkpoints import Checkpoint
from latentzoo.inference.runtime.running import begin_checkpoint, run

_MOST_HANDED_OVER = 10_000  # numbers in a draw


class Fit(Displayed):
    """A model, its results and their provenance. Families of models add their own verbs.

    Attributes
    ----------
    model, data, engine, seed
        What was run. Fitting again with the same four gives the same result.
    has_data : bool
        False after `without_data`, when reading `data` raises a ValueError.
    outline
        What new data are matched to: `data`, or else just its vocabulary or features.
    ended : {"completed", "converged", "ran out of iterations", "interrupted", "given"}
        A sampler that has taken all its draws has "completed"; `converged` judges them.
    best_chain : int
        The chain with the highest mean log joint.
    consensus : Consensus
        How the chains' labels line up, and which chains each estimate rests on.
    draws : Draws
        Every chain's aligned draws of any parameter, or of part of one.
    """

    advice = "You can trust this fit: it is the exact posterior."  # if the engine is `Direct`
    stamps: frozenset[str] = frozenset()  # of the files that it was read from or written to
    stored_params: xr.Dataset | None = None  # as the file that it was read from has them
    _private: ClassVar[tuple[str, ...]] = ()  # dimensions with a place for each item of the data
    _units: ClassVar[tuple[str, ...]] = ()  # that `to_arviz` can give log-likelihoods for

    def __init__(
        self,
        model: Any,
        data: Any,
        engine: Engine | Given,
        seed: int,
        chains: Sequence[Chain],
        ended: str,
        *,
        consensus: Consensus | None = None,
        summaries: Arrays | None = None,
    ) -> None:
        self.model, self.outline, self.engine, self.seed = model, data, engine, seed
        self.has_data, self.summaries = summaries is None, summaries or {}
        self.chains, self.ended = list(chains), ended
        self.best_chain = modes.best_chain(chains)
        self.consensus = self._checked_consensus() if consensus is None else consensus
        self.draws = Draws(model, data, self.chains, self.orders, seed, self.has_data)

    def _checked_consensus(self) -> Consensus:
        consensus = self._find_consensus()
        if self.has_shared_start:
            return dataclasses.replace(consensus, stability=np.nan * consensus.stability)
        return consensus

    def _find_consensus(self) -> Consensus:
        """Line the chains up. A label that holds next to no data has no stability to measure."""
        means, shares = [chain.posterior_means for chain in self.chains], self.model.labels.shares
        orders = align_chains(self.model, means, self.best_chain)
        consensus = modes.around_best_chain(self.model, self.chains, orders)
        if shares is not None:
            unused = means[self.best_chain][shares][orders[self.best_chain]] < MINOR
            consensus.stability[unused] = np.nan
        return consensus

    @property
    def orders(self) -> np.ndarray:
        """Each chain's own number for each of the fit's labels."""
        return self.consensus.orders

    @property
    def has_shared_start(self) -> bool:
        """Whether several chains began at one `init`, so that their agreement shows nothing."""
        return len(self.chains) > 1 and self.chains[0].has_shared_start

    @property
    def data(self) -> Any:
        """The training data."""
        if not self.has_data:
            raise ValueError(NO_DATA)
        return self.outline

    @property
    def is_shared(self) -> bool:
        """Whether it has lost its data for good, by `without_data`."""
        return not self.has_data

    def describe_data(self) -> str:
        """Say in a few words what the training data are."""
        return repr(self.outline) if self.has_data else "left out for sharing"

    def _with_model(self, model: Any) -> Self:
        run = self.outline, self.engine, self.seed, self.chains, self.ended
        kept = None if self.has_data else self.summaries
        return type(self)(model, *run, consensus=self.consensus, summaries=kept)

    def _without_observations(self) -> Any:
        """Return the data with nothing left in them but the names that new data are matched to."""
        raise ValueError(f"a fit of {type(self.model).__name__} cannot do without its data")

    def _summarise(self) -> Arrays:
        """Return the totals over the data that verbs need once the data are gone."""
        return {}

    def without_data(self) -> Self:
        """Return the fit with nothing of any document or observation in it, for sharing.

        It keeps the vocabulary or the features' names, and the parameters that describe the data as
        a whole. It applies to new data as before. Verbs that need the training data, and `resume`,
        raise a ValueError.

        Examples
        --------
        >>> import latentzoo as lz
        >>> shared = lz.Unigram().fit(["cats purr", "cats nap"]).without_data()
        >>> shared.top_words(1)["word"].tolist(), "doc_topic" in shared.params
        (['cats'], False)
        """
        if not self.has_data:
            return self
        return self._stripped(type(self), self._without_observations(), self._summarise())

    def _stripped(self, kind: type, outline: Any, summaries: Arrays) -> Any:
        """Return a fit whose chains hold only what describes the data as a whole."""
        chains = [stripped(chain, self.model, self._private) for chain in self.chains]
        run = outline, self.engine, self.seed, chains, self.ended
        return kind(self.model, *run, consensus=self.consensus, summaries=summaries)

    def chain_means(self, chain: int) -> Arrays:
        """Return one chain's posterior means, aligned, with the fixed hyperparameters."""
        own = self.chains[chain].posterior_means
        return self._fixed | reorder(self.model, own, self.orders[chain])

    @cached_property
    def _fixed(self) -> Arrays:
        return fixed_values(self.model)

    @cached_property
    def _shown(self) -> slice:
        """The labels that results show. The others are unused."""
        return slice(None)

    @cached_property
    def stability(self) -> pd.Series:
        """For each label, how far the chains' versions of it overlap, from 0 to 1.

        For topics the overlap is the probability that two word distributions have in common. A
        label recurs if its stability is 0.7 or more. It is NaN for one chain, for chains that
        shared a start, and for a state that holds next to no data.
        """
        index = pd.RangeIndex(self.orders.shape[1], name=self.model.labels.dim)
        return pd.Series(self.consensus.stability, index, name="stability").iloc[self._shown]

    def _count_labels(self, min_share: float) -> pd.Series:
        """Return the posterior probability of each number of labels that hold over a share."""
        if not isinstance(min_share, Real) or not 0 <= float(min_share) < 1:
            raise ValueError(f"min_share must be from 0 to 1, not {min_share!r}")
        labels = self.model.labels
        counts = (self.draws.get([labels.shares])[labels.shares].values > min_share).sum(axis=-1)
        each = pd.Series(counts.ravel(), name=f"num_{labels.dim}s")
        return each.value_counts(normalize=True).sort_index().rename("probability")

    @property
    def summarised_chains(self) -> list[int]:
        """The chains behind `params`. `consensus` says which of them are behind each label."""
        return np.flatnonzero(self.consensus.is_used).tolist()

    @property
    def _interval_chains(self) -> list[int]:
        """The chains behind intervals. One that found nothing may still show disagreement."""
        return self.summarised_chains if self.consensus.is_pooled else [*range(len(self.chains))]

    @cached_property
    def params(self) -> xr.Dataset:
        """Posterior means over `summarised_chains`, with the fixed hyperparameters."""
        return self._only_shown(self._all_params)

    def _only_shown(self, values: Any) -> Any:
        return values.isel(
            dict.fromkeys(self.model.labels.dims, self._shown), missing_dims="ignore"
        )

    def _estimates(self) -> Arrays:
        return self.consensus.mean(self.model, map(self.chain_means, range(len(self.chains))))

    @cached_property
    def _all_params(self) -> xr.Dataset:
        means = {name: (self.model.variables[name], x) for name, x in self._estimates().items()}
        coords = self.model.coords(self.outline).items()
        shown = {dim: x for dim, x in coords if self.has_data or dim not in self._private}
        return xr.Dataset(means, shown).merge(self.model.constants())

    def interval_draws(self, name: str, size: int, **select: xr.DataArray) -> xr.DataArray:
        """Return draws of `size` numbers from the chains behind `params`, enough for intervals."""
        return self._some_draws([name], select, size, 2**24)[name]

    def quantiles(
        self, name: str, levels: Sequence[float], size: int, **select: xr.DataArray
    ) -> np.ndarray:
        """Return (level, ...) posterior quantiles of the `size` selected numbers of a parameter.

        Every interval that a fit reports comes from here. A point estimate's are NaN.
        """
        draws = self.interval_draws(name, size, **select)
        return intervals.pooled_quantiles(draws.values, levels)

    def _some_draws(self, names: list[str], select: Any, size: int, budget: int) -> xr.Dataset:
        """Return 1,000 draws of `size` numbers, or about `budget` numbers if that is fewer."""
        enough, chains = min(1000, budget // size + 1), self._interval_chains
        most = max(1, 2**24 // (size * len(chains)))
        draws = self.draws.get(names, select, chains=chains, min_draws=enough, max_draws=most)
        return self._only_shown(draws)

    def tidy(self, name: str, *, prob: float | None = None) -> pd.DataFrame:
        """Return one of `params` as a long table, with a row for each number.

        Parameters
        ----------
        name : str
        prob : float, optional
            Add the ``lower`` and ``upper`` ends of equal-tailed credible intervals of this mass.

        Returns
        -------
        DataFrame
            A column for each dimension, and one under the parameter's name. Where there is a
            ``doc``, the corpus's metadata follow.

        Examples
        --------
        >>> import latentzoo as lz
        >>> lz.Unigram(eta=1).fit([["a", "a", "b"]]).tidy("topic_word")
           topic word  topic_word
        0      0    a         0.6
        1      0    b         0.4
        """
        if not self.has_data and name in self.model.variables and name not in self.params:
            raise ValueError(NO_DATA)
        return self._marked(long_table(self, name, prob))

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add whatever a family says about how far each row of a table can be relied on."""
        return table

    def _diagnosed(self) -> xr.Dataset:
        traces, labels = self.draws.get(self.model.monitored), self.model.labels
        if labels.shares is None:
            return traces
        major = self._all_params[labels.shares].values >= MINOR
        return traces.isel(dict.fromkeys(labels.dims, major), missing_dims="ignore")

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample size of the log joint and the small parameters."""
        traces = self._diagnosed()
        if "lp" in self.sample_stats:
            traces["lp"] = self.sample_stats["lp"]
        if not traces.data_vars:
            raise ValueError(f"a fit of {type(self.model).__name__} has no draws to diagnose")
        values, names = diagnostics.flatten(traces)
        moving = diagnostics.varies(values)
        values = values[..., moving]
        return pd.DataFrame(
            {"r_hat": diagnostics.rhat(values), "ess": diagnostics.ess(values)},
            pd.MultiIndex.from_tuples(names, names=["variable", "position"])[moving],
        )

    @property
    def divergences(self) -> int:
        """The number of divergent NUTS transitions after warm-up."""
        return sum(int(np.sum(chain.stats.get("diverging", 0))) for chain in self.chains)

    @property
    def converged(self) -> bool:
        """Whether the chains share one mode, with R-hat at most 1.01 and an ESS of 100 a chain.

        There must also be no divergences. For an optimiser, whether the objective stopped rising.
        """
        if isinstance(self.engine, VI | EM | MAP):
            return self.ended == "converged"
        if isinstance(self.engine, Direct | Given):
            return True
        return bool(
            self.consensus.is_one_mode
            and self.draws.count >= diagnostics.MIN_DRAWS
            and not self.divergences
            and not diagnostics.is_drifting(self)
            and (self.diagnostics["r_hat"] <= diagnostics.TRUSTED_RHAT).all()
            and (self.diagnostics["ess"] >= diagnostics.ESS_A_CHAIN * len(self.chains)).all()
        )

    @cached_property
    def sample_stats(self) -> xr.Dataset:
        """The log joint, ``lp``, and the sampler's other statistics at every draw."""
        stats = [row(chain.stats, slice(self.draws.count)) for chain in self.chains]
        return xr.Dataset(
            {name: (("chain", "draw"), [one[name] for one in stats]) for name in stats[0]},
            {"chain": np.arange(len(stats)), "draw": np.arange(self.draws.count)},
        )

    @property
    def elbo(self) -> np.ndarray:
        """For VI, the evidence lower bound at each step; by gradients, a noisy estimate of it."""
        if not isinstance(self.engine, VI):
            raise AttributeError("only a VI fit has an ELBO")
        return self.chains[0].state["elbo"]

    @property
    def history(self) -> np.ndarray:
        """For EM and MAP, the best run's objective at its start and after each iteration."""
        if not isinstance(self.engine, EM | MAP):
            raise AttributeError("only an EM or MAP fit has a history")
        return self.chains[0].state["history"]

    def to_arviz(
        self,
        var_names: str | Sequence[str] | None = None,
        *,
        log_likelihood: bool | str = False,
        posterior_predictive: bool = False,
        max_draws: int | None = None,
    ) -> Any:
        """Return aligned draws as ArviZ takes them: a DataTree, or in 0.23 an InferenceData.

        Parameters
        ----------
        var_names : list of str, optional
            By default every parameter if they hold at most 10,000 numbers and their draws fit in
            256 MiB, or else the small ones and the family's summaries, such as top words. Up to
            1 GiB is returned on request.
        log_likelihood, posterior_predictive : bool
            Add these groups, which hold a number for each observation, and ``observed_data``.
            For sequences, ``log_likelihood="sequence"`` gives one for each sequence instead.
            A topic model gives one for each document, with its proportions integrated out, and
            with ``log_likelihood="token"`` one for each token given them. Beside a log-likelihood
            by document, it observes and predicts each document's number of distinct words.
        max_draws : int, optional
            Thin each chain to at most this many draws.
        """
        names = [var_names] if isinstance(var_names, str) else var_names
        for name in names or ():
            check_choice("var_names", name, self.model.variables)
        if max_draws is not None:
            whole_number("max_draws", max_draws)
        check_choice("log_likelihood", log_likelihood, (False, True, *self._units))
        everything = self.draws.names

        groups = {}
        if log_likelihood or posterior_predictive:
            observed = groups["observed_data"] = self._observed()
            extra = observed.nbytes * (2 * bool(log_likelihood) + posterior_predictive)
            full = self.draws.get(everything, max_draws=max_draws, extra_bytes=extra)
            if log_likelihood:
                groups["log_likelihood"] = self._log_likelihood(full, log_likelihood)
            if posterior_predictive:
                groups |= self._predictive_groups(full, log_likelihood)
            posterior = full[list(names or everything)]
        elif names or self.is_shared or self._is_small():
            posterior = self.draws.get(names or everything, max_draws=max_draws)
        else:
            posterior = self._headline_draws(max_draws)
        groups["posterior"] = self._for_arviz(self._only_shown(posterior).copy(deep=True))
        if self.sample_stats.data_vars:
            groups["sample_stats"] = self.sample_stats.sel(draw=posterior["draw"])
        return inference_data(groups)

    def _for_arviz(self, posterior: xr.Dataset) -> xr.Dataset:
        """Return the draws as they may be pooled over chains."""
        return posterior

    def _is_small(self) -> bool:
        """Tell whether ArviZ, which takes milliseconds over each number, can be given them all."""
        few = sum(sizes(self.model, self.outline).values()) <= _MOST_HANDED_OVER
        return (few or self.draws.count == 1) and self.draws.all_fit_in_memory

    def _headline_draws(self, max_draws: int | None) -> xr.Dataset:
        return self.draws.get(self.model.monitored, max_draws=max_draws)

    def _observed(self) -> xr.Dataset:
        """Return ArviZ's ``observed_data`` group. A likelihood brings these three methods."""
        raise ValueError(f"{type(self.model).__name__} has no likelihood")

    def _log_likelihood(self, draws: xr.Dataset, unit: bool | str) -> xr.Dataset:
        """Return each observation's log-likelihood under each draw."""
        raise NotImplementedError

    def _predictive_groups(self, draws: xr.Dataset, unit: bool | str) -> dict[str, xr.Dataset]:
        """Return the groups for predictive checks, shaped like the log-likelihood of this unit."""
        return {"posterior_predictive": self._posterior_predictive(draws)}

    def _posterior_predictive(self, draws: xr.Dataset) -> xr.Dataset:
        """Return new observations from each draw."""
        raise NotImplementedError

    def resume(
        self,
        *,
        draws: int | None = None,
        checkpoint: PathLike | Checkpoint | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Finish an interrupted run, or lengthen a Gibbs one. The result is an unbroken run's.

        Parameters
        ----------
        draws : int, optional
            For Gibbs, how many more draws each chain takes. By default the run goes on to where it
            was to end, so a finished fit is returned as it is.
        checkpoint, executor, progress
            As for ``fit``. The checkpoint may be the file that this fit came from.
        """
        engine: Any = self.engine
        again = self._runner()
        if draws is not None:
            if not isinstance(engine, Gibbs):
                raise ValueError(f"only a Gibbs fit can take more draws, not one by {engine!r}")
            taken = engine.schedule.draws_after(max(chain.sweeps for chain in self.chains))
            total = taken + whole_number("draws", draws)
            engine = dataclasses.replace(engine, draws=total, max_draws=None)
        saving = begin_checkpoint(checkpoint, self.stamps)
        if draws is None and self.ended != "interrupted":
            if saving is not None:
                saving.save(lambda: self)
            return self
        if not engine.resumable:
            raise ValueError(f"a run of {engine!r} cannot be resumed; fit the model again")
        options = Options(self.seed, executor, progress, earlier=self.chains)
        return again(engine, options, saving)

    def _runner(self) -> Callable[[Any, Options, Checkpoint | None], Self]:
        """Return a function that runs an engine on this fit's model and data."""
        return functools.partial(run, self.model, self.data)

    def save(self, path: PathLike, *, data: bool = True, overwrite: bool = False) -> None:
        """Write the fit to one netCDF file, which `latentzoo.load` reads.

        Parameters
        ----------
        path : str or Path
        data : bool
            By default the file holds the data: for a corpus, each document's id, metadata and words
            in order, but not the raw text. With False it holds `without_data`.
        overwrite : bool
            Replace a file that is at `path` already.
        """
        check_writable(path, overwrite=overwrite)
        storage.write(self if data else self.without_data(), path, overwrite=overwrite)

    def report(self, corpus: Any = None, *, excerpts: bool = True, title: str | None = None) -> Any:
        """Return one HTML page about the fit, which shows in a notebook and has ``save(path)``.

        A loaded fit holds no raw text, so it quotes documents only from a `corpus` given again.
        With ``excerpts=False`` the page holds no document or observation.
        """
        from latentzoo.plots.report import report

        return report(self, corpus, excerpts=excerpts, title=title)

    def _on_drift(self, advice: str) -> str:
        """Return the verdict on chains whose log joint had not settled."""
        return on_drift(advice)

    def _on_differing_chains(self) -> str:
        """Return the verdict on chains that are in separate modes."""
        return on_separate_modes(self)

    def _on_slow_chains(self, shortfall: str) -> str:
        """Return the verdict on independent chains that share a mode but have not converged."""
        return f"Do not trust the intervals yet: the chains share one mode, but {shortfall}"

    def _fault(self) -> str:
        """Return what makes the fit degenerate, however its run went. `_note` explains it."""
        return ""

    def _note(self) -> str:
        """Return anything that a family adds to the description."""
        return ""

    def __repr__(self) -> str:
        return f"{describe(self)}\n{textwrap.fill(self._note(), 88)}".rstrip()
