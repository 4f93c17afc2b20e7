import signal
import threading
import time

import numpy as np
import pytest

import latentzoo as lz
from latentzoo.models.sequences.shared.baum_welch import BaumWelch


@pytest.mark.usefixtures("ctrl_c_works")
def test_a_second_ctrl_c_stops_chains_that_are_starting(monkeypatch):
    rng = np.random.default_rng(0)
    data = np.where(rng.random((300, 10)) < 0.3, np.nan, rng.normal(size=(300, 10)))
    expect, steps, once = BaumWelch.expect, [], threading.Lock()

    def press_twice_then_expect(self, params):
        steps.append(params)
        for _ in range(2 * once.acquire(blocking=False)):
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.6)
        return expect(self, params)

    monkeypatch.setattr(BaumWelch, "expect", press_twice_then_expect)
    with pytest.raises(KeyboardInterrupt):
        lz.HMM(3).fit(data, lz.Gibbs(chains=1), seed=0)
    assert len(steps) < 10  # a whole start takes over a hundred
