"""Which of several walks a finding's keeper is taken from."""

import pytest
from handwritten import LEAK_LINE, TICKS, definitions, growing_lines, leaky, report, run_of, text
from harness import MIB, growing


def list_of(first, length, items, container="list"):
    """The references to some items of the global list `kept`. The first item's is number 3."""
    module = {"kind": "MODULE", "name": text(first, "__main__")}
    kept = {
        "kind": "ATTRIBUTE",
        "from": 1,
        "name": text(first, "kept"),
        "type": text(first, container),
        "length": length,
    }
    return [module, kept, *[{"kind": "ITEM", "from": 2}] * items]


def finding_after(
    trace, *walks, others=0, hops=3, size=lambda number: MIB, container="list", of_users=False
):
    """Each walk is (blocks that it looked for, those that it found in `kept`, its reach).

    It also finds `others` there, which are of another line.
    """
    first = definitions()
    chunks = leaky(first)
    for number, (wanted, found, reach) in enumerate(walks, 1):
        items = others + found
        chunks[20 * number].walks.add(
            time=2000 * number,
            reach=reach,
            references=list_of(first, wanted, items, container),
            sites=[2] * others + [1] * wanted,
            bytes=[size(number)] * (others + wanted),
            holders=[*range(3, 3 + items), *[0] * (wanted - found)],
            hops=[hops] * (others + wanted),
            of_users=[of_users] * (others + wanted),
        )
    (finding,) = growing(report(trace(chunks)))
    return finding


def keepers_after(trace, *walks):
    return [keeper["path"] for keeper in finding_after(trace, *walks)["kept_by"]]


@pytest.mark.parametrize(
    ("container", "deque"),
    [("list", True), ("collections.deque", True), ("dict", False), ("set", False)],
)
def test_a_deque_is_advised_only_where_it_can_take_the_containers_place(trace, container, deque):
    advice = finding_after(trace, (20, 20, "ENOUGH"), container=container)["advice"]
    assert "put less in it" in advice and ("deque" in advice) == deque


def test_a_few_blocks_that_a_later_whole_walk_does_not_find_have_no_keeper(trace):
    assert keepers_after(trace, (20, 3, "ENOUGH"), (40, 1, "ENOUGH"), (60, 0, "ENOUGH")) == []


@pytest.mark.parametrize(
    ("of_users", "reach", "paths"),
    [(True, "USERS_CODE", []), (True, "PART", ["kept[…]"]), (False, "USERS_CODE", ["kept[…]"])],
)
def test_a_walk_that_ran_out_of_time_overrules_only_where_it_searched(
    trace, of_users, reach, paths
):
    finding = finding_after(trace, (18, 2, "ENOUGH"), (62, 0, reach), of_users=of_users)
    assert [keeper["path"] for keeper in finding["kept_by"]] == paths


@pytest.mark.parametrize("found_last", [0, 3])
def test_a_few_blocks_in_a_list_that_another_line_fills_are_strays(trace, found_last):
    walks = (22, 3, "ENOUGH"), (37, 3, "ENOUGH"), (60, found_last, "ENOUGH")
    assert finding_after(trace, *walks, others=22)["kept_by"] == []


def test_all_of_a_small_leak_in_a_list_that_another_line_fills_is_kept_there(trace):
    keepers = finding_after(trace, (4, 4, "ENOUGH"), others=60)["kept_by"]
    assert [keeper["path"] for keeper in keepers] == ["kept[…]"]


@pytest.mark.parametrize(("items", "paths"), [(20, []), (2, ["kept[…]"])])
def test_a_table_behind_a_few_items_of_another_lines_list_is_strays(trace, items, paths):
    first = definitions()
    chunks = leaky(first)
    chunks[80].walks.add(
        time=8000,
        reach="ENOUGH",
        references=list_of(first, items, items),
        sites=[1] * 20 + [2] * 20,
        bytes=[MIB] * 40,
        holders=[3] * 19 + [4] + [3 + n % items for n in range(20)],
        hops=[4] * 40,
    )
    (finding,) = growing(report(trace(chunks)))
    assert [keeper["path"] for keeper in finding["kept_by"]] == paths


def test_a_few_of_pythons_own_references_are_no_strays(trace):
    walks = (22, 3, "ENOUGH"), (37, 4, "ENOUGH"), (60, 0, "ENOUGH")
    keepers = finding_after(trace, *walks, others=22, hops=0)["kept_by"]
    assert [keeper["path"] for keeper in keepers] == ["kept[…]"]


def test_a_container_may_be_seen_to_grow_by_the_blocks_of_another_line(trace):
    walks = (20, 0, "ENOUGH"), (60, 3, "ENOUGH")
    keepers = finding_after(trace, *walks, others=2)["kept_by"]
    assert [keeper["path"] for keeper in keepers] == ["kept[…]"]
    assert keepers_after(trace, *walks) == []


def test_a_later_walk_overrules_by_the_bytes_that_it_looked_for_not_the_samples(trace):
    walks = (20, 3, "ENOUGH"), (10, 0, "ENOUGH")
    assert finding_after(trace, *walks, size=lambda number: MIB * 4**number)["kept_by"] == []


@pytest.mark.parametrize(("samples", "searched"), [(20, True), (2, False)])
def test_a_walk_that_ran_out_of_time_does_not_replace_one_that_did_not(trace, samples, searched):
    finding = finding_after(trace, (samples, 1, "USERS_CODE"), (40, 0, "PART"))
    assert ("with all of your variables searched" in " ".join(finding["evidence"])) == searched


@pytest.mark.parametrize(
    "walks",
    [
        [(20, 3, "ENOUGH"), (40, 0, "PART")],
        [(20, 6, "ENOUGH"), (40, 0, "USERS_CODE")],
        [(20, 3, "ENOUGH"), (4, 0, "ENOUGH")],
        [(20, 3, "ENOUGH"), (40, 6, "ENOUGH")],
        [(20, 2, "ENOUGH"), (40, 2, "ENOUGH"), (60, 0, "ENOUGH")],
        [(20, 20, "ENOUGH"), (40, 0, "ENOUGH")],
    ],
)
def test_a_keeper_stands_unless_better_evidence_is_against_it(trace, walks):
    assert keepers_after(trace, *walks) == ["kept[…]"]


@pytest.mark.parametrize(("early_type", "paths"), [("Mul", ["kept[…]"]), ("Fill", [])])
def test_an_early_walk_counts_for_later_ops_of_the_same_type(trace, early_type, paths):
    first = definitions()
    sites = range(3, 3 + TICKS)
    early = sites[:20]
    for site in sites:
        kind = early_type if site in early else "Mul"
        first.ops.add(id=site, name=text(first, f"op_{site}"), type=text(first, kind))
        first.sites.add(id=site, python=1, op=site)
    chunks = run_of(lambda number: dict.fromkeys(sites[:number], MIB), first)
    chunks[30].walks.add(
        time=3000,
        reach="ENOUGH",
        references=list_of(first, 30, len(early)),
        sites=early,
        bytes=[MIB] * len(early),
        holders=range(3, 3 + len(early)),
    )
    (finding,) = growing(report(trace(chunks)))
    assert [keeper["path"] for keeper in finding["kept_by"]] == paths
    assert "made by: op Mul" in finding["evidence"]


@pytest.mark.parametrize(
    ("root", "nameless"), [("OUTSIDE", "<unnamed list>[…]"), ("GARBAGE", "<unreachable cycle>")]
)
@pytest.mark.parametrize(
    ("last_step", "named_before", "keeps_name"),
    [(90, 20, True), (TICKS, 20, False), (90, 4, False), (90, 0, False)],
)
def test_a_walk_after_the_growth_does_not_take_the_name_from_its_keeper(
    trace, root, nameless, last_step, named_before, keeps_name
):
    first = definitions()
    chunks = run_of(lambda number: {1: min(number, last_step) * MIB}, first)
    chunks[30].walks.add(
        time=3000,
        reach="ENOUGH",
        references=list_of(first, 30, named_before),
        sites=[1] * 20,
        bytes=[MIB] * 20,
        holders=[*range(3, 3 + named_before), *[0] * (20 - named_before)],
    )
    container = {"kind": root, "type": text(first, "list"), "length": 90}
    chunks[92].walks.add(
        time=9200,
        reach="ENOUGH",
        references=[container, *[{"kind": "ITEM", "from": 1}] * 60],
        sites=[1] * 60,
        bytes=[MIB] * 60,
        holders=[1] * 60 if root == "GARBAGE" else range(2, 62),
    )
    (finding,) = growing(report(trace(chunks)))
    assert finding["kept_by"][0]["path"] == ("kept[…]" if keeps_name else nameless)


def walked(chunks, references, holders):
    """A walk that found one block of site 1 at each of the references `holders`."""
    count = len(holders)
    blocks = dict(sites=[1] * count, bytes=[MIB] * count, holders=holders)
    chunks[80].walks.add(time=8000, reach="ENOUGH", references=references, **blocks)
    return chunks


def test_the_first_link_of_a_chain_is_no_keeper_of_its_own(trace):
    first = definitions()
    references = list_of(first, 0, 0)
    links = range(3, 7)
    references += [{"from": link - 1, "type": text(first, "Link")} for link in links]
    references += [{"from": link, "type": text(first, "bytes")} for link in [*links] * 5]
    (finding,) = growing(report(trace(walked(leaky(first), references, range(7, 27)))))
    assert [keeper["path"] for keeper in finding["kept_by"]] == ["kept.<Link>…"]


@pytest.mark.parametrize(("singles", "paths"), [(0, ["<unnamed tuple>[…]"]), (10, [])])
def test_one_of_many_tuples_that_native_code_holds_is_no_keeper(trace, singles, paths):
    first = definitions()
    root = {"kind": "OUTSIDE", "type": text(first, "tuple")}
    references = [root | {"length": 2}, *[{"kind": "ITEM", "from": 1}] * 2]
    for _ in range(singles):
        references += [root | {"length": 1}, {"kind": "ITEM", "from": len(references) + 1}]
    holders = [number for number, each in enumerate(references, 1) if each["kind"] == "ITEM"]
    (finding,) = growing(report(trace(walked(leaky(first), references, holders))))
    assert [keeper["path"] for keeper in finding["kept_by"]] == paths


def test_a_table_of_native_code_with_few_of_the_bytes_is_no_keeper(trace):
    first = definitions()
    root = {"kind": "OUTSIDE", "type": text(first, "dict"), "length": 900}
    references = [root, *[{"kind": "ITEM", "from": 1}] * 5]
    chunks = walked(leaky(first), references, [*range(2, 7), *[0] * 15])
    assert growing(report(trace(chunks)))[0]["kept_by"] == []


@pytest.mark.parametrize(("other", "is_named"), [(MIB // 4, True), (2 * MIB, False)])
def test_an_op_is_named_only_if_it_made_most_of_all_the_joined_lines(trace, other, is_named):
    first = definitions()
    first.sites[0].op = first.ops.add(id=1, type=text(first, "Tanh")).id
    first.sites[1].op = first.ops.add(id=2, type=text(first, "Fill")).id
    references = list_of(first, 20, 20)
    references += [{"from": 3 + n, "type": text(first, "traceback")} for n in range(20)]
    references += [{"from": 23 + n, "type": text(first, "frame")} for n in range(20)]
    chunks = run_of(lambda number: {1: number * MIB, 2: number * other}, first)
    (finding,) = growing(report(trace(walked(chunks, references, range(43, 63)))))
    assert finding["cause"] == "exceptions-kept"
    assert ("made by: op Tanh" in finding["evidence"]) == is_named


def test_one_lucky_walk_does_not_choose_the_line_of_a_joined_finding(trace):
    first = definitions()
    chunks = run_of(lambda number: {1: number * MIB, 2: 2 * number * MIB}, first)
    # All of site 1 is found. Of site 2, which has twice the bytes, most is found only at first.
    for time, samples, found in [(20, 5, 4), (80, 40, 0)]:
        items = samples + found
        chunks[time].walks.add(
            time=100 * time,
            reach="USERS_CODE",
            references=list_of(first, items, items),
            sites=[1] * samples + [2] * samples,
            bytes=[MIB] * samples + [2 * MIB] * samples,
            holders=[*range(3, 3 + items), *[0] * (samples - found)],
        )
    assert growing_lines(report(trace(chunks))) == [LEAK_LINE]
