import numpy as np
import pytest

from testbed.runs import packing

WEIGHTS = np.random.default_rng(0).normal(0, 0.02, 50_000).astype(np.float32)


def packed_bytes(tree, elsewhere=()):
    return sum(len(block["data"]) for block in packing.pack(tree, elsewhere)["blocks"].values())


def test_every_kind_of_value_comes_back():
    records = np.array([(1, 0.5, True), (2, np.inf, False)], "<i4,<f4,?")
    arrays = {"scalar": np.array(3), "empty": np.zeros((0, 2)), "turned": WEIGHTS.reshape(5, -1).T}
    tree = {"records": records, "arrays": arrays, "known": WEIGHTS, "nothing": None, "count": 7}
    tree |= {"bytes": b"abc", "no bytes": b"", "list": [b"ab", b"", b"c"], "no list": [], "": {}}
    found = packing.unpack(packing.pack(tree, [WEIGHTS]), [WEIGHTS])
    np.testing.assert_equal(found, tree)
    assert found["records"].dtype == records.dtype


def test_weights_shrink_by_a_seventh_and_are_stored_once():
    # A normal number's sign and exponent hold about 3.5 of their 9 bits: 26.5 / 32 is 0.83.
    alone = packed_bytes({"online": WEIGHTS})
    assert alone < 0.85 * WEIGHTS.nbytes
    assert packed_bytes({"online": WEIGHTS, "target": WEIGHTS.copy()}) == alone
    assert packed_bytes({"online": WEIGHTS}, elsewhere=[WEIGHTS.copy()]) == 0


def test_what_is_packed_stays_within_the_limit(monkeypatch):
    tree = dict.fromkeys("abc", bytes(100))
    too_large = packing.pack(tree, ())
    monkeypatch.setattr(packing, "MAX_UNPACKED_BYTES", 250)
    with pytest.raises(ValueError, match="more than 250 bytes"):
        packing.unpack(too_large, ())
    assert packing.unpack(packing.pack(tree, ()), ()) == tree


@pytest.mark.parametrize("value", [bytes(1000), np.zeros(1000)], ids=["bytes", "array"])
@pytest.mark.parametrize("size", [0, 10, -1])
def test_a_block_that_understates_its_size_is_refused(value, size):
    packed = packing.pack({"value": value}, ())
    next(iter(packed["blocks"].values()))["bytes"] = size
    with pytest.raises(ValueError, match=r"differs from its hash|would unpack"):
        packing.unpack(packed, ())
