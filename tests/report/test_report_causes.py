"""What the stack and the keeper of a finding say of its cause, in traces written by hand."""

import pytest
from handwritten import called_through, definitions, leaky, report, run_of, text
from harness import MIB, growing

ITEMS = 60
KINDS = {"[]": "ITEM", "?": "UNNAMED"}


def finding_of_walk(trace, first, references, holders, each_tick):
    chunks = leaky(first)
    for number, chunk in enumerate(chunks[1:-1]):
        each_tick(number, chunk.ticks[0])
    blocks = dict(sites=[1] * ITEMS, bytes=[MIB] * ITEMS, holders=holders, hops=[0] * ITEMS)
    chunks[ITEMS].walks.add(time=100 * ITEMS, reach="ENOUGH", references=references, **blocks)
    return growing(report(trace(chunks)))[0]


def finding_kept_by(trace, stem, tail, first=None, each_tick=lambda number, tick: None):
    """Steps are "name:type", and the last of `stem` is the container."""
    first = first or definitions()
    references = [{"kind": "MODULE", "name": text(first, "__main__")}]

    def add(steps, parent):
        for name, type_name in (step.split(":") for step in steps.split()):
            how = {"kind": KINDS[name]} if name in KINDS else {"name": text(first, name)}
            references.append(
                {"kind": "ATTRIBUTE", "from": parent, "type": text(first, type_name), **how}
            )
            parent = len(references)
        return parent

    container = add(stem, 1)
    references[-1]["length"] = ITEMS
    holders = [add(tail, container) for _ in range(ITEMS)]
    return finding_of_walk(trace, first, references, holders, each_tick)


FIGURES = "Gcf:type figs:collections.OrderedDict"
MEMO = "load:functools._lru_cache_wrapper"


@pytest.mark.parametrize(
    ("stem", "title"),
    [
        (FIGURES, "figures that are never closed"),
        (f"{FIGURES} []:Manager axes:Axes _children:list", "plots that pile up in one figure"),
        (f"{MEMO} ?:dict", "cache of a function's results that keeps filling"),
        (f"{MEMO} ?:list", "Python objects, kept in a container that grows"),
        ("work:Queue queue:collections.deque", "items that wait in a queue"),
        (
            "work:Queue queue:deque []:Job log:list",
            "Python objects, kept in a container that grows",
        ),
    ],
)
def test_the_cause_is_of_the_container_that_grows_and_not_of_one_on_the_way(trace, stem, title):
    assert finding_kept_by(trace, stem, "[]:bytes")["title"] == title


@pytest.mark.parametrize(
    ("counter", "holder", "cause"),
    [
        ("LIVE_ITERATORS", "OwnedIterator", "iterators-kept"),
        ("LIVE_SESSIONS", "Session", "sessions-not-closed"),
    ],
)
def test_a_count_that_rises_is_the_cause_only_of_what_its_objects_keep(
    trace, counter, holder, cause
):
    def count(_, tick):
        tick.counts.add(kind=counter, frame=1, change=1)

    tails = "[]:numpy.ndarray", f"[]:{holder} state:numpy.ndarray"
    found = [finding_kept_by(trace, "kept:list", tail, each_tick=count) for tail in tails]
    assert [finding["cause"] for finding in found] == [None, cause]


@pytest.mark.parametrize(
    ("threads", "cause"),
    [
        (lambda number: number, "threads-pile-up"),
        (lambda number: min(number, 20 + number // 70), None),
    ],
    ids=["pile up", "come and go"],
)
def test_threads_are_the_cause_of_what_they_made_only_if_their_number_keeps_rising(
    trace, threads, cause
):
    first = definitions()
    first.memories.add(id=1, kind="STACKS")
    first.sites.add(id=3, memory=1, python=2)
    first.sites[0].thread_origin = 2

    def count(number, tick):
        tick.levels.site_steps.append(1)
        tick.levels.bytes.append(1024 * threads(number))
        tick.levels.blocks.append(threads(number))

    assert finding_kept_by(trace, "kept:list", "[]:Result", first, count)["cause"] == cause


BUILD = "keras/src/optimizers/adam.py:build"


@pytest.mark.parametrize(
    ("calls", "is_one_model"),
    [
        (["keras/src/trainer.py:fit", BUILD], True),
        (["tensorflow/python/saved_model/load.py:__init__"], True),
        ([BUILD], False),
        (["keras/src/applications/resnet.py:ResNet"], False),
    ],
)
@pytest.mark.parametrize("between", [0, 64])
def test_a_loop_over_the_parts_of_one_model_is_start_up(trace, calls, is_one_model, between):
    chunks = leaky(called_through(*calls))
    for chunk in chunks[2:-1]:
        chunk.ticks[0].levels.allocated_kib.extend([1024, between])
    verdict = "inconclusive" if is_one_model and not between else "growing"
    assert report(trace(chunks))["verdict"] == verdict


STEP = "keras/src/backend/tensorflow/trainer.py:fit"
ADAPTER = "keras/src/trainers/data_adapters/array_data_adapter.py:get_tf_dataset"
MAP = "tensorflow/python/data/ops/structured_function.py:__init__"
TRACING = [
    "tensorflow/python/util/traceback_utils.py:error_handler",
    "tensorflow/python/eager/polymorphic_function/polymorphic_function.py:__call__",
]


def count_a_trace(_, tick):
    tick.counts.add(kind="FUNCTION_TRACES", frame=1, change=1)


@pytest.mark.parametrize(
    ("callers", "fix"),
    [
        ([], "input_signature"),
        ([STEP], "compile once"),
        ([STEP, "keras/src/callbacks/callback_list.py:on_epoch_end"], "input_signature"),
        ([STEP, ADAPTER, MAP], "predict_on_batch()"),
        ([STEP, "tensorflow/python/distribute/input_lib.py:__iter__", MAP], "steps_per_epoch"),
        (["tensorflow/python/ops/parallel_for/control_flow_ops.py:pfor"], "in a tf.function"),
        ([MAP], "Build the dataset once"),
    ],
)
def test_the_fix_for_retracing_fits_whose_function_it_is(trace, callers, fix):
    chunks = leaky(called_through(*callers, *TRACING, STEP))
    for chunk in chunks[1:-1]:
        count_a_trace(0, chunk.ticks[0])
    (finding,) = growing(report(trace(chunks)))
    assert finding["cause"] == "retracing" and fix in finding["advice"]


@pytest.mark.parametrize(
    ("garbage", "cause"), [("FuncGraph", "retracing"), ("Episode", "reference-cycles")]
)
def test_the_user_is_not_told_to_break_the_cycles_of_graphs(trace, garbage, cause):
    first = called_through(*TRACING)
    cycles = [{"kind": "GARBAGE", "type": text(first, garbage)}] * ITEMS
    finding = finding_of_walk(trace, first, cycles, range(1, ITEMS + 1), count_a_trace)
    assert finding["cause"] == cause and "gc.collect()" in finding["advice"]


@pytest.mark.parametrize(
    ("function", "cause"), [("get_attr_skipset", "eager-kernel-cache"), ("_save_state", None)]
)
def test_what_keras_makes_to_save_a_model_is_not_put_down_to_the_user(trace, function, cause):
    chunks = leaky(called_through(f"keras/src/saving/saving_lib.py:{function}"))
    for chunk in chunks[1:-1]:
        chunk.ticks[0].counts.add(kind="STEPS", frame=1, change=1)
    (finding,) = growing(report(trace(chunks)))
    assert (finding["cause"], "functools.cache" in finding["advice"]) == (cause, bool(cause))


@pytest.mark.parametrize(
    ("native", "cause"), [("RecordOperation", "gradient-tape"), ("Other", "tensors-kept")]
)
def test_a_tape_that_is_seen_in_eager_ops_also_keeps_the_results_of_functions(trace, native, cause):
    first = called_through("tensorflow/python/eager/polymorphic_function/atomic_function.py:call")
    first.modules.add(id=1, path=b"/lib/libtensorflow_cc.so.2")
    addresses = first.symbols.add(module=1).addresses
    for site, function in enumerate(["tensorflow::Tensor::Tensor", native]):
        addresses.add(address=site + 1, symbols=[dict(function=function.encode())])
        first.sites[site].modules.append(1)
        first.sites[site].addresses.append(site + 1)
    ops = text(first, "/env/site-packages/tensorflow/python/ops/gen_math_ops.py")
    first.sites[1].python = first.frames.add(id=9, caller=2, line=1, file=ops).id
    chunks = run_of(lambda number: {1: number * MIB, 2: number * 1024}, first)
    for number, chunk in enumerate(chunks[1:-1]):
        chunk.ticks[0].levels.blocks[:] = [number, number]
        chunk.ticks[0].counts.add(kind="STEPS", frame=1, change=1)
    assert [finding["cause"] for finding in growing(report(trace(chunks)))] == [cause]
