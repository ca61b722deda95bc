"""What holds of the verdict on any shape. All seeds are fixed; --stress tries many more."""

import zlib

import numpy as np
import pytest
from handwritten import LEAK_LINE, growing_lines
from harness import MIB, growing
from shapes import BOUNDED, LEAKS, WORKING_SETS, even, kept, spread
from simulation import NEVER, Run, blocks, joined

RUNS = {
    "as it is": Run(),
    "exits": Run(exits=True),
    "ten seconds": Run(seconds=10),
    "a day": Run(seconds=86400, ticks=1500),
    "coarse": Run(ticks=100),
    "levels only": Run(has_history=False),
    "idle end": Run(idle=2),
    "long idle end after steps": Run(idle=50, counts_steps=True),
}


def seeded(*names):
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


@pytest.mark.parametrize("shape", LEAKS)
def test_a_leak_is_found_however_it_is_recorded(tmp_path, shape):
    own = LEAKS[shape](seeded(shape))
    found = {
        name: growing_lines(run.report(tmp_path, seeded(name), own)) for name, run in RUNS.items()
    }
    assert found == dict.fromkeys(RUNS, [LEAK_LINE])


@pytest.mark.parametrize("shape", BOUNDED)
def test_bounded_memory_is_steady_however_it_is_recorded(tmp_path, shape):
    own = BOUNDED[shape](seeded(shape))
    said = {name: run.report(tmp_path, seeded(name), own)["verdict"] for name, run in RUNS.items()}
    assert said == dict.fromkeys(RUNS, "steady")


@pytest.mark.parametrize("swing", WORKING_SETS)
@pytest.mark.parametrize("seed", range(2))
def test_a_working_set_hides_no_leak_on_its_own_line_or_another(tmp_path, swing, seed):
    rng = seeded(swing, seed)
    leak, working_set = even(rng), WORKING_SETS[swing](rng)
    for sites in [joined(leak, working_set)], [leak, working_set]:
        (finding,) = growing(Run().report(tmp_path, rng, *sites))
        assert finding["location"]["line"] == LEAK_LINE
        assert finding["bytes_per_second"] == pytest.approx(leak.size.sum() / 600, rel=0.35)
        assert finding["bytes"] == pytest.approx(leak.size.sum(), rel=0.4)


@pytest.mark.parametrize("swing", WORKING_SETS)
def test_a_few_uneven_steps_show_in_the_old_bytes_of_a_line_that_swings(tmp_path, swing):
    rng = seeded(swing)
    leak = blocks([0.02, 0.1, 0.22, 0.55, 0.72], NEVER, 3 * MIB)
    assert growing_lines(Run().report(tmp_path, rng, leak)) == [LEAK_LINE]
    hidden = joined(leak, WORKING_SETS[swing](rng))
    assert growing_lines(Run().report(tmp_path, rng, hidden)) == [LEAK_LINE]


@pytest.mark.parametrize("seed", range(4))
def test_a_block_that_grows_counts_beside_the_blocks_that_stay(tmp_path, seed):
    rng = seeded("both", seed)
    born = np.linspace(0, 1, 100)
    latest = blocks(born, np.append(born[1:] + 1e-6, NEVER), 200 * MIB * born + 1)
    spikes = rng.random(30)
    copies = blocks(spikes, spikes + 0.008, 300 * MIB)
    (finding,) = growing(Run().report(tmp_path, rng, joined(kept(100), latest, copies)))
    assert finding["bytes_per_second"] == pytest.approx(300 * MIB / 600, rel=0.15)
    assert finding["bytes"] == pytest.approx(300 * MIB, rel=0.15)


@pytest.mark.parametrize("epochs", [10.02, 10.3, 10.98])
def test_peaks_that_rise_have_the_size_of_the_latest_wherever_the_run_ends(tmp_path, epochs):
    born = np.linspace(0, 1, 3000, endpoint=False)
    epoch = np.floor(born * epochs)
    held = blocks(born, (epoch + 1) / epochs, (epoch + 5) * 100_000)
    (finding,) = growing(Run().report(tmp_path, seeded(epochs), held))
    assert finding["bytes"] == pytest.approx(
        max(np.bincount(epoch.astype(int), held.size)), rel=0.1
    )


@pytest.mark.parametrize("shape", ["epochs_that_grow", "even", "cache_that_is_trimmed_too_little"])
def test_peaks_that_rise_are_not_said_to_be_kept(tmp_path, shape):
    rng = seeded(shape, "peaks")
    (finding,) = growing(Run().report(tmp_path, rng, LEAKS[shape](rng)))
    ending = "at ever higher peaks" if shape == "epochs_that_grow" else "allocated and not freed"
    assert finding["title"].endswith(ending)


@pytest.mark.parametrize(("first_mib", "least", "most"), [(0, 24, 30), (100, 0, 0)])
def test_short_teeth_of_few_samples_are_growth_if_they_rise(tmp_path, first_mib, least, most):
    found = 0
    for seed in range(30):
        rng = seeded("teeth", seed)
        count, teeth = rng.integers(12, 40), []
        for number, mib in enumerate(np.linspace(first_mib, 100, count + 1)[1:]):
            born, size = spread(mib, number / count, (number + 0.7) / count)
            teeth.append(blocks(born, (number + 0.75) / count, size))
        found += len(growing(Run(interval=2 * MIB).report(tmp_path, rng, joined(*teeth))))
    assert least <= found <= most


@pytest.mark.parametrize("ticks", [50, 400])
def test_a_leak_that_was_freed_just_before_a_kill_has_the_size_that_it_had(tmp_path, ticks):
    sizes = []
    for freed in np.linspace(0.9, 0.999, 34):
        born = np.linspace(0, freed, 200, endpoint=False)
        again = blocks(np.arange(freed, 1, freed / 200), NEVER, MIB)
        own = joined(blocks(born, freed, MIB), again)
        result = Run(ticks=ticks).report(tmp_path, seeded(freed), own)
        sizes += [finding["bytes"] for finding in growing(result)]
    assert len(sizes) > 3
    assert sizes == pytest.approx([200 * MIB] * len(sizes), rel=0.05)


@pytest.mark.parametrize("shape", BOUNDED)
@pytest.mark.parametrize("has_history", [True, False])
def test_a_leak_above_the_stated_bound_is_never_steady(tmp_path, shape, has_history):
    rng, run = seeded(shape, has_history), Run(has_history=has_history)
    own = BOUNDED[shape](rng)
    bound = run.report(tmp_path, rng, own)["slowest_visible_bytes_per_second"]
    assert bound > 0
    for onset in (0, 0.5):
        born = np.linspace(onset, 1, 5000)
        leak = blocks(born, NEVER, 1.01 * bound * run.seconds * (1 - onset) / len(born))
        assert run.report(tmp_path, rng, joined(own, leak))["verdict"] != "steady"
        assert run.report(tmp_path, rng, own, leak)["verdict"] != "steady"


@pytest.mark.parametrize("onset", [0.2, 0.5, 0.8])
def test_a_finding_has_its_onset_and_its_present_rate(tmp_path, onset):
    result = Run().report(tmp_path, seeded(onset), kept(200, onset))
    (finding,) = growing(result)
    assert finding["since_seconds"] == pytest.approx(600 * onset, abs=20)
    assert finding["bytes_per_second"] == pytest.approx(200 * 2**20 / 600 / (1 - onset), rel=0.15)
    assert result["slowest_visible_bytes_per_second"] is None


@pytest.mark.parametrize("shape", LEAKS)
def test_blocks_that_grow_are_told_from_blocks_that_pile_up(tmp_path, shape):
    for seed in range(3):
        rng = seeded(shape, seed)
        causes = [each["cause"] for each in growing(Run().report(tmp_path, rng, LEAKS[shape](rng)))]
        grows = shape in ("concatenated", "vector_that_doubles")
        assert causes == ["ever-larger-blocks" if grows else None]


def test_two_leaks_are_two_findings(tmp_path):
    result = Run().report(tmp_path, seeded(), kept(500), kept(30, 0.6))
    assert len(set(growing_lines(result))) == 2


@pytest.mark.stress
@pytest.mark.parametrize(("shapes", "least", "most"), [(LEAKS, 0.98, 1), (BOUNDED, 0, 0.01)])
def test_the_share_of_many_runs_that_is_called_growing(tmp_path, shapes, least, most):
    called = []
    for name, shape in shapes.items():
        for seed in range(50):
            rng = seeded(name, seed)
            called.append(Run().report(tmp_path, rng, shape(rng))["verdict"] == "growing")
    assert least <= np.mean(called) <= most
