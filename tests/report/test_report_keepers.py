"""Which of several walks a finding's keeper is taken from."""

import pytest
from handwritten import definitions, leaky, report, text
from harness import MIB, growing


def keepers_after(trace, *walks):
    """Each walk is (blocks that it looked for, those that it found in `kept`, its reach)."""
    first = definitions()
    module = {"kind": "MODULE", "name": text(first, "__main__")}
    kept = {
        "kind": "ATTRIBUTE",
        "from": 1,
        "name": text(first, "kept"),
        "type": text(first, "list"),
    }
    chunks = leaky(first)
    for number, (wanted, found, reach) in enumerate(walks, 1):
        chunks[20 * number].walks.add(
            time=2000 * number,
            reach=reach,
            references=[module, kept | {"length": wanted}, *[{"kind": "ITEM", "from": 2}] * found],
            sites=[1] * wanted,
            bytes=[MIB] * wanted,
            holders=[*range(3, 3 + found), *[0] * (wanted - found)],
            hops=[3] * wanted,
        )
    (finding,) = growing(report(trace(chunks)))
    return [keeper["path"] for keeper in finding["kept_by"]]


def test_a_few_blocks_that_a_later_whole_walk_does_not_find_have_no_keeper(trace):
    assert keepers_after(trace, (20, 3, "ENOUGH"), (40, 1, "ENOUGH"), (60, 0, "ENOUGH")) == []


@pytest.mark.parametrize(
    "walks",
    [
        [(20, 3, "ENOUGH"), (40, 0, "PART")],
        [(20, 3, "ENOUGH"), (4, 0, "ENOUGH")],
        [(20, 3, "ENOUGH"), (40, 6, "ENOUGH")],
        [(20, 2, "ENOUGH"), (40, 2, "ENOUGH"), (60, 0, "ENOUGH")],
        [(20, 20, "ENOUGH"), (40, 0, "ENOUGH")],
    ],
)
def test_a_keeper_stands_unless_better_evidence_is_against_it(trace, walks):
    assert keepers_after(trace, *walks) == ["kept[…]"]
