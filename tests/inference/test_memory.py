import tracemalloc

import numpy as np
import pytest

import latentzoo as lz
from latentzoo.inference.runtime import memory

MIB = 2**20
MACHINE = {"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable:  8000 kB\nSwapFree: 192 kB\n"}
V2, V1 = "sys/fs/cgroup", "sys/fs/cgroup/memory"


@pytest.mark.parametrize(
    ("files", "room"),
    [
        ({}, 8 * MIB),
        (
            {  # the job's limit is above the process's own group
                "proc/self/cgroup": "0::/job/step",
                f"{V2}/job/step/memory.max": "max",
                f"{V2}/job/step/memory.current": "5",
                f"{V2}/job/memory.max": "1000",
                f"{V2}/job/memory.current": "700",
                f"{V2}/job/memory.stat": "anon 500\nactive_file 50\ninactive_file 150",
            },
            500,
        ),
        (
            {  # a container sees its own group as the root
                "proc/self/cgroup": "5:cpu,cpuacct:/x\n4:memory:/docker/abc\n0::/",
                f"{V1}/memory.limit_in_bytes": "1000",
                f"{V1}/memory.usage_in_bytes": "400",
            },
            600,
        ),
        (
            {
                "proc/self/limits": "Max data size unlimited unlimited bytes\n"
                "Max address space 5000 unlimited bytes",
                "proc/self/status": "Name: python\nVmSize: 4 kB",
            },
            904,
        ),
    ],
    ids=["machine", "cgroup 2", "cgroup 1", "ulimit"],
)
def test_the_tightest_limit_counts(files, room, tmp_path):
    for name, text in (MACHINE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory.available_bytes(tmp_path) == room


@pytest.fixture(scope="module")
def wide():
    return lz.Corpus.from_tokens(np.arange(20_000).reshape(-1, 2).tolist())


def test_an_engines_own_limit_is_named_first(wide, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 0)
    with pytest.raises(ValueError, match="too large for NUTS"):
        lz.LDA(100).fit(wide, lz.NUTS())


def test_a_file_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    lz.Unigram().fit([["a"]], lz.Direct(draws=2**22)).save(tmp_path / "fit.nc")
    monkeypatch.setattr(memory, "available_bytes", lambda: 32 * MIB)
    with pytest.raises(ValueError, match=r"cannot load .*: it needs about"):
        lz.load(tmp_path / "fit.nc")


STEPS = np.arange(40_000) / 7
LABELS = np.arange(10_000) % 1000


@pytest.mark.parametrize(
    ("model", "engine", "data"),
    [
        (lz.LDA(1000), None, None),
        (lz.LDA(1000), lz.VI(backend="jax"), None),
        (lz.LDA(100), lz.VI(batch_size=10), None),
        (lz.HDP(), None, None),
        (lz.PLSA(1000), None, None),
        (lz.UnigramMixture(1000), None, None),
        (lz.LSA(1000), None, None),
        (lz.MaxEnt(), None, None),
        (lz.HMM(1000), None, STEPS),
        (lz.HMM(30), lz.NUTS(draws=25_000), STEPS[:100]),
        (lz.HDPHMM(300), lz.Gibbs(draws=10), STEPS),
        (lz.GaussianMixture(1000), None, STEPS),
        (lz.MarkovChain(), lz.Direct(draws=100), LABELS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_fit_too_large_for_memory_is_refused_before_it_allocates(
    model, engine, data, wide, monkeypatch
):
    monkeypatch.setattr(memory, "available_bytes", lambda: 256 * MIB)
    labels = LABELS if isinstance(model, lz.MaxEnt) else None
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"needs about .* and 0.25 GiB is available"):
            model.fit(wide if data is None else data, engine, y=labels)
        assert tracemalloc.get_traced_memory()[1] < 64 * MIB
    finally:
        tracemalloc.stop()
