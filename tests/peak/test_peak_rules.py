"""Rules of the peak's analysis, on traces that are written by hand."""

from collections import Counter

import pytest
from handwritten import TICKS, called_through, definitions, report, run_of, text
from handwritten import write as write_trace
from handwritten_step import BATCH, KERNELS, OUTPUTS, model, step
from harness import MIB


@pytest.fixture
def report_on(tmp_path):
    return lambda chunks: report(write_trace(tmp_path / "first.7.tfmt", chunks))


def by_layer(peak, role):
    sums = Counter()
    for holder in peak["holders"]:
        if holder["role"] == role:
            sums[holder["layer"]] += holder["bytes"]
    return sums


@pytest.mark.parametrize("small", [(0, 0), (MIB, 0), (MIB, MIB)])
def test_small_variables_have_their_true_sizes_however_they_were_sampled(report_on, small):
    (peak,) = report_on(step(model(), [KERNELS[0], *small]))["peaks"]
    assert by_layer(peak, "weights") == dict(zip(["wide", "narrow", "head"], KERNELS, strict=True))
    assert peak["bytes"] == KERNELS[0] + sum(small) + sum(OUTPUTS)  # As `export` has it.
    assert peak["batch"]["size"] == BATCH


def test_a_memory_without_the_large_variables_is_not_given_the_small_ones(report_on):
    (peak,) = report_on(step(model(), [0, 0, 0]))["peaks"]
    assert by_layer(peak, "weights") == {}
    assert sum(by_layer(peak, "activations").values()) == sum(OUTPUTS)


def test_without_a_graph_no_role_is_guessed(report_on):
    first = model()
    first.ClearField("nodes")
    first.ClearField("graphs")
    (peak,) = report_on(step(first))["peaks"]
    assert {holder["role"] for holder in peak["holders"]} == {None}
    assert (peak["batch"], peak["advice"]) == (None, [])


@pytest.mark.parametrize("source", [0, 5, 10**6])
def test_a_graph_whose_edges_lead_anywhere_loses_no_bytes(report_on, source):
    first = model()
    for node in first.nodes:
        node.input_nodes[:] = [source] * len(node.input_nodes)
    (peak,) = report_on(step(first))["peaks"]
    assert sum(holder["bytes"] for holder in peak["holders"]) == peak["bytes"]
    assert peak["bytes"] == sum(KERNELS) + sum(OUTPUTS)


@pytest.mark.parametrize("steps, verdict", [(1, "inconclusive"), (TICKS, "growing")])
def test_the_climb_of_one_slow_step_is_no_leak(report_on, steps, verdict):
    first = definitions()
    keras = text(first, "/lib/python3/site-packages/keras/src/trainer.py")
    first.frames.add(id=4, caller=1, line=1, file=keras, function=text(first, "fit"))
    for number in range(TICKS + 1):
        first.ops.add(id=number + 1, name=text(first, f"n{number}"), type=text(first, "Relu"))
        first.sites.add(id=number + 3, launch=4, op=number + 1)
    chunks = run_of(lambda number: {site + 3: 4 * MIB for site in range(number + 1)}, first)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].time *= 100  # Too long for a start-up.
        if number < steps:
            chunk.ticks[0].counts.add(kind="STEPS", frame=4, change=1)
    assert report_on(chunks)["verdict"] == verdict


@pytest.mark.parametrize("steps, verdict", [(1, "inconclusive"), (TICKS, "growing")])
def test_one_slow_compilation_is_no_leak(report_on, steps, verdict):
    first = called_through("keras/src/trainer.py:fit")
    first.sites[0].op = first.ops.add(id=1, type=text(first, "__inference_step_97")).id
    chunks = run_of(lambda number: {1: number * 4 * MIB}, first)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].levels.blocks[0] = 1000 * number
        chunk.ticks[0].levels.allocated_kib.append(4096)
        if number < steps:
            chunk.ticks[0].counts.add(kind="STEPS", frame=4, change=1)
    assert report_on(chunks)["verdict"] == verdict


@pytest.mark.parametrize("steps, verdict", [(1, "inconclusive"), (TICKS, "growing")])
def test_a_first_run_that_is_slow_to_build_its_executor_is_no_leak(report_on, steps, verdict):
    first = definitions()
    session = text(first, "/lib/python3/site-packages/tensorflow/python/client/session.py")
    first.frames.add(id=4, caller=1, line=1, file=session, function=text(first, "run"))
    first.sites.add(id=3, python=4)
    chunks = run_of(lambda number: {3: number * 4 * MIB}, first)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].levels.allocated_kib.append(4096)
        if number < steps:
            chunk.ticks[0].counts.add(kind="STEPS", frame=4, change=1)
    assert report_on(chunks)["verdict"] == verdict
