"""Structural guards on how XLA compiles the kernels. Losing either costs 20 times or more."""

import re
import sys

import jax
import numpy as np
import pytest
from jax import lax

from latentzoo.kernels import xla
from latentzoo.kernels.hmm import blocks, collapsed_states, marginal
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Steps
from latentzoo.kernels.topics import (
    collapsed,
    fold_in,
    franchise,
    grid_axes,
    shares,
    split_merge,
    topic_lists,
)
from latentzoo.kernels.topics.token_layout import WordBlocks

SIZE = 2**17  # XLA treats buffers over 256 KiB differently


def sweep_arguments(num_topics):
    words, topics = np.arange(SIZE) % 5000, (np.arange(SIZE) % num_topics).astype(np.uint16)
    dealt = WordBlocks.deal(np.bincount(words), 1)
    columns = grid_axes.Blocks(words, np.arange(0, SIZE + 1, 128), dealt, num_topics)
    lists = columns.stock(topics, 0)
    numbers, schedule = np.ones(2 * len(lists.totals) + 2), np.ones(7, np.uint64)
    return lists, topics, columns.layouts[0], numbers, schedule


def programs(num_topics):
    lists, topics, layout, *_ = arguments = sweep_arguments(num_topics)
    alpha, room = np.ones(len(lists.totals)), topic_lists.Room(SIZE)
    width = topic_lists.Room(len(alpha))
    tokens, keys = np.zeros(SIZE, np.uint32), np.zeros(34, np.uint64)
    table, span = xla.to_device(np.zeros(SIZE)), tokens[:2]
    return [
        collapsed.compiled_sweeps.compile(*arguments),
        topic_lists.stock_lists.compile(topics, layout, room, width),
        topic_lists.adopt_lists.compile(layout, topic_lists.Counts(*[tokens] * 3), room, width),
        topic_lists.find_slots.compile(lists.slots, lists.cells, topics, layout, span),
        topic_lists.count_documents.compile(topics, layout.bounds, span, room, room, width),
        topic_lists.count_words.compile(lists.cells, layout.starts, layout.vocab_size, room),
        fold_in.compiled_fold_in.compile(table, alpha, tokens, keys),
    ]


def copied_in_loops(program):
    """Return the number of elements of each array that a loop body copies."""
    text = program.as_text()
    bodies = set(re.findall(r"body=(%[\w.-]+)", text))
    assert bodies
    return [
        np.prod([int(n) for n in shape.split(",")])
        for name, code in re.findall(r"^(%[\w.-]+) [^\n]*\{$(.*?)^\}", text, re.M | re.S)
        if name in bodies
        for shape in re.findall(r"= \w+\[([\d,]+)\]\S* copy\(", code)
    ]


def object_files(program):
    return program.runtime_executable().serialize().count(b"\x7fELF")


@pytest.mark.parametrize("num_topics", [3, 100, 1000])
def test_kernels_are_whole_and_copy_nothing_large(num_topics):
    for program in programs(num_topics):
        copies = copied_in_loops(program)
        # Each document starts from a copy of alpha.
        assert sum(size > 16 for size in copies) <= 1
        assert max(copies, default=0) <= topic_lists.width_for(num_topics)
        assert sys.platform != "linux" or object_files(program) == 1


@pytest.mark.parametrize("size", [2, 40])
def test_message_passes_are_whole_and_copy_nothing_large(size, monkeypatch):
    steps, found = Steps(np.array([0, 2000]), size), []
    run = blocks.run
    monkeypatch.setattr(blocks, "run", lambda *x: found.append(run.compile(*x)) or run(*x))
    links = blocks.Weights.of(Links(np.zeros(size), np.zeros((size, size)), np.zeros(size)))
    inputs = links, lambda span: np.zeros((size, 2000))[:, span]
    steps.expected_counts(*inputs), steps.path(*inputs), steps.path(*inputs, key=0)
    for program in found:
        assert max(copied_in_loops(program), default=0) <= 2 * size
        assert sys.platform != "linux" or object_files(program) == 1


def test_the_traced_gradient_copies_nothing_large():
    steps, links = Steps(np.array([0, 2000]), 5), Links(np.zeros(5), np.zeros((5, 5)), np.zeros(5))
    slope = jax.grad(lambda table: marginal.log_likelihood(steps, links, table))
    with jax.enable_x64(True):
        descend = jax.jit(lambda table: lax.fori_loop(0, 9, lambda _, x: x - slope(x), table))
        copies = copied_in_loops(descend.lower(np.zeros((5, 2000))).compile())
    assert max(copies, default=0) <= 25


def test_the_collapsed_hmm_sweep_copies_nothing_large():
    free, states = np.ones(SIZE - 1, bool), np.zeros(SIZE, np.uint32)
    chain = collapsed_states.prepare(
        states[1:], np.array([0, SIZE - 1]), free, np.ones((31, 31)), 1
    )
    tally = collapsed_states.Tally(states, *map(np.zeros, (31 * 31, 31, 30 * 900, 30)))
    program = collapsed_states.compiled_sweeps.compile(tally, chain, np.uint64(0), *states[:2])
    assert max(copied_in_loops(program), default=0) <= 31
    assert sys.platform != "linux" or object_files(program) == 1


def test_the_hdp_and_em_kernels_copy_nothing_large():
    tokens, numbers, key = np.zeros(SIZE, np.uint32), np.ones(64 + 4), np.uint64(0)
    room, table = topic_lists.Room(SIZE // 8), np.zeros((SIZE // 64, 64))
    documents = franchise.Documents(tokens, tokens, np.uint32(1), room)
    moving = split_merge.Tokens(tokens, tokens, np.uint32(1), room)
    for program, is_whole in (
        (franchise.compiled_sweep.compile(True, documents, tokens, tokens, numbers, key), True),
        (
            split_merge.compiled_moves.compile(
                moving, tokens, numbers, tokens[:9], numbers[:6], key
            ),
            True,
        ),
        (
            shares.compiled_pass.compile(
                shares.geometric, (1.0 * tokens, tokens, tokens), table, table, numbers
            ),
            False,
        ),
    ):
        assert max(copied_in_loops(program), default=0) <= 64
        assert sys.platform != "linux" or object_files(program) <= (1 if is_whole else 8)


def test_the_guards_can_fail():
    def swap(array, other):
        def body(i, carry):
            return carry[1], xla.put(carry[0], i, 1)

        return lax.fori_loop(0, 10, body, (array, other))

    array = xla.to_device(np.zeros(SIZE, np.float32))
    untagged = jax.jit(swap).lower(array, array).compile()
    assert SIZE in copied_in_loops(untagged)

    arguments = sweep_arguments(2)
    with jax.enable_x64(True):
        untagged = jax.jit(collapsed._sweeps).lower(*arguments).compile()
    assert sys.platform != "linux" or object_files(untagged) > 1
