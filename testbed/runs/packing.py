"""Makes a tree smaller without loss: its arrays and bytes are compressed, and equal ones kept once.

In a packed tree, each such value has given way to `{"packed KIND": its hash}`.
"""

import hashlib
import io
import lzma
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from testbed.runs.archive import Tree

MAX_UNPACKED_BYTES = 4 << 30  # Of all the packed values. Beyond that, `pack` leaves them plain.
_MAX_VALUE_BYTES = 64 << 20  # A larger one is a replay's frames, which would take minutes.
_MAX_PLANES = 16
_LZMA_MEMORY_BYTES = 64 << 20


def pack(tree: Tree, elsewhere: Iterable[np.ndarray]) -> Tree:
    """Returns a tree's small form. It leaves out the arrays that the file holds `elsewhere`."""
    known = {_hash(_to_npy(array)) for array in elsewhere}
    blocks: Tree = {}
    room = MAX_UNPACKED_BYTES

    def packed(value: Any) -> Any:
        nonlocal room
        if isinstance(value, dict):
            return {key: packed(item) for key, item in value.items()}
        if isinstance(value, np.ndarray) and value.nbytes < _MAX_VALUE_BYTES:
            kind, data, planes = "array", _to_npy(value), value.itemsize
        elif isinstance(value, bytes) and len(value) < _MAX_VALUE_BYTES:
            kind, data, planes = "bytes", value, 1
        elif isinstance(value, list) and sum(map(len, value)) < _MAX_VALUE_BYTES:
            sizes = _to_npy(np.fromiter(map(len, value), np.int64))
            kind, data, planes = "list", b"".join([sizes, *value]), 1
        else:
            return value
        if len(data) > room:
            return value
        room -= len(data)
        if (name := _hash(data)) not in blocks and name not in known:
            blocks[name] = _compress(data, planes if 1 < planes <= _MAX_PLANES else 1)
        return {f"packed {kind}": name}

    return {"tree": packed(tree), "blocks": blocks}


def unpack(packed: Tree, elsewhere: Iterable[np.ndarray]) -> Tree:
    """Returns the tree that `pack` was given. It checks the size before it decompresses any."""
    known, blocks = {_hash(data): data for data in map(_to_npy, elsewhere)}, packed["blocks"]
    sizes: list[int] = []

    def count(_: str, name: str) -> None:
        sizes.append(len(known[name]) if name in known else blocks[name]["bytes"])

    def value(kind: str, name: str) -> Any:
        data = known[name] if name in known else _decompress(blocks[name])
        if _hash(data) != name:
            raise ValueError("a value differs from its hash")
        if kind == "packed bytes":
            return data
        array = np.lib.format.read_array(file := io.BytesIO(data), allow_pickle=False)
        return array if kind == "packed array" else [file.read(size) for size in array.tolist()]

    _replace_packed(packed["tree"], count)
    if not all(size >= 0 for size in sizes) or sum(sizes) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it would unpack to more than {MAX_UNPACKED_BYTES:,} bytes")
    return dict(_replace_packed(packed["tree"], value))


def _replace_packed(tree: Any, replacement: Callable[[str, str], Any]) -> Any:
    """Returns a copy of a packed tree with `replacement(kind, hash)` for each packed value."""
    if not isinstance(tree, dict):
        return tree
    if list(tree) in (["packed array"], ["packed bytes"], ["packed list"]):
        return replacement(*tree, *tree.values())
    return {key: _replace_packed(item, replacement) for key, item in tree.items()}


def _compress(data: bytes, planes: int) -> Tree:
    """Returns a block that holds the data, which are numbers of `planes` bytes each.

    A weight's low bytes are noise, but its exponent is much like its neighbours'. So the numbers'
    first bytes are put together, then their second ones, and so on. Text and pixels suit LZMA.
    """
    if planes == 1:
        return {"bytes": len(data), "planes": 1, "data": lzma.compress(data)}
    coder = zlib.compressobj(strategy=zlib.Z_RLE)  # A search for longer matches only finds worse.
    parts = [coder.compress(data[plane::planes]) for plane in range(planes)]
    return {"bytes": len(data), "planes": planes, "data": b"".join([*parts, coder.flush()])}


def _decompress(block: Tree) -> bytes:
    """Returns a block's data, and never much more than the size that the block states."""
    size, planes = block["bytes"], block["planes"]
    if planes == 1:
        return lzma.LZMADecompressor(memlimit=_LZMA_MEMORY_BYTES).decompress(block["data"], size)
    if not 1 < planes <= _MAX_PLANES:
        raise ValueError(f"a block has {planes} planes")
    file = io.BytesIO(zlib.decompressobj().decompress(block["data"], size + 1))  # 0 is no limit.
    data = bytearray(size)
    for plane in range(planes):
        data[plane::planes] = file.read(len(range(plane, size, planes)))
    return bytes(data)


def _to_npy(array: np.ndarray) -> bytes:
    """Returns an array as the bytes of a .npy file."""
    np.lib.format.write_array(file := io.BytesIO(), array, allow_pickle=False)
    return file.getvalue()


def _hash(data: bytes) -> str:
    """Returns the name under which these bytes are stored."""
    return hashlib.sha256(data).hexdigest()[:32]
