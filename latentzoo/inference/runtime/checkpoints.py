"""Save a run from time to time, so that a crash costs only its last moments."""

import secrets
import time
from collections.abc import Callable
from numbers import Real
from typing import Any

from latentzoo.data import notices
from latentzoo.data.outputs import PathLike, check_writable
from latentzoo.inference.results import storage

_LEAST_SECONDS, _SHARE = 10.0, 0.03


class Checkpoint:
    """Where and how often a run is saved. Where the defaults will do, a path can stand for it.

    The file is always a whole fit, and when the run ends it is the finished one. PyMC's NUTS and
    VI by gradients save only then.

    Parameters
    ----------
    path : str or Path
    every : float, optional
        Seconds between saves. By default 10, or more if saving would take over 3% of the time.
    overwrite : bool
        Replace a file that is at `path` already. A resumed fit replaces its own file without this.

    Attributes
    ----------
    error : OSError or None
        Why the last save failed. A failure gives a warning, and the run goes on.

    Examples
    --------
    >>> import tempfile, latentzoo as lz
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     checkpoint = Checkpoint(f"{folder}/chain.nc", every=60)
    ...     fit = lz.MarkovChain().fit(["sun", "rain", "sun"], checkpoint=checkpoint)
    ...     lz.load(checkpoint.path).ended
    'completed'
    """

    def __init__(
        self, path: PathLike, *, every: float | None = None, overwrite: bool = False
    ) -> None:
        if every is not None and not (isinstance(every, Real) and every >= 0):
            raise ValueError(f"every must be a number of seconds, not {every!r}")
        self.path, self.every, self.overwrite = path, every, overwrite
        self.error: OSError | None = None

    def begin(self, stamps: frozenset[str]) -> None:
        """Check the path before a run. A resumed one brings the `stamps` of its own files."""
        self._stamps, self.error = stamps, None
        self._target = check_writable(self.path, overwrite=True)
        self._replacing = self.overwrite
        check_writable(self.path, overwrite=self._may_replace())
        self._wait(0)

    def _wait(self, cost: float) -> None:
        usual = max(_LEAST_SECONDS, cost / _SHARE)
        self._due = time.monotonic() + (usual if self.every is None else self.every)

    def _may_replace(self) -> bool:
        return self._replacing or storage.header_of(self._target).get("stamp") in self._stamps

    def is_due(self) -> bool:
        """Tell whether it is time to save."""
        return time.monotonic() >= self._due

    def save(self, make_fit: Callable[[], Any]) -> None:
        """Save the fit that a function makes, under a new name if its own has been taken."""
        began, fit = time.monotonic(), make_fit()
        try:
            try:
                storage.write(fit, self._target, overwrite=self._may_replace())
            except FileExistsError:
                taken = self._target
                self._target = taken.with_stem(f"{taken.stem}-{secrets.token_hex(3)}")
                storage.write(fit, self._target)
                _warn(f"another file has appeared at {taken}, so this fit is in {self._target}")
            self._stamps, self._replacing, self.error = fit.stamps, False, None
        except OSError as error:
            self.error = error
            _warn(f"the fit could not be saved to {self.path}: {error}")
        self._wait(time.monotonic() - began)


def _warn(message: str) -> None:
    notices.warn(message, RuntimeWarning)
