"""The file format of checkpoints and weights: a tree of plain data in an uncompressed zip.

A tree is a dict of JSON scalars, arrays, bytes, lists of bytes and further trees. `tree.json`
mirrors it, with `[kind]` in place of each value that has a member of its own. Nothing is pickled,
the zip's checksums reveal damage, and frames stream in and out without a second copy in memory.
"""

import contextlib
import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from testbed.support.errors import UserError
from testbed.support.files import replacing

Tree = dict[str, Any]

_BUFFER_BYTES = 1 << 20


class Damaged(UserError):
    """Raised when a checkpoint or a file of weights cannot be read."""

    def __init__(self, path: Path, cause: Exception) -> None:
        self.fact = f"{path} is damaged ({str(cause)[:200]})."
        or_else = ", or move it away to use the checkpoint before it" * path.match("step-*.zip")
        super().__init__(f"{self.fact} Restore it from a copy{or_else}.")


def write(path: Path, tree: Tree) -> None:
    """Writes a tree to a zip file, which appears whole or not at all."""
    with replacing(path) as file:
        pack(file, tree)


def pack(file: IO[bytes], tree: Tree) -> None:
    """Writes a tree as a zip into a file that is open."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("tree.json", json.dumps(_write(archive, "", tree), indent=1))


def read(path: Path, *keys: str) -> Tree:
    """Reads a zip file's tree, or only the given keys of it."""
    with _opened(path) as (archive, outline):
        return {key: _read(archive, key, outline[key]) for key in keys or outline}


def keys(path: Path) -> set[str]:
    """Returns the top-level keys of a zip file's tree, without reading their values."""
    with _opened(path) as (_, outline):
        return set(outline)


def weights_fingerprint(path: Path) -> str:
    """Returns a short hash of a file's variables. It uses the zip's checksums, and reads none."""
    with _opened(path) as (archive, _):
        sums = sorted((x.filename, x.CRC) for x in archive.infolist() if x.filename[:6] == "agent/")
    return "weights:" + hashlib.sha256(repr(sums).encode()).hexdigest()[:12]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Tree]]:
    """Opens a zip file with its tree.json, and turns any failure to read it into `Damaged`."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                # Such a member could unpack to any size.
                if any(member.compress_type for member in archive.infolist()):
                    raise ValueError("it is compressed")
                yield archive, json.loads(archive.read("tree.json"))
        except MemoryError:
            raise
        except Exception as error:  # One changed byte can raise any of a dozen kinds.
            raise Damaged(path, error) from error


def _write(archive: zipfile.ZipFile, name: str, value: Any) -> Any:
    """Writes a value's arrays and bytes into the zip, and returns its part of tree.json."""
    if isinstance(value, dict):
        return {
            key: _write(archive, f"{name}/{key}".lstrip("/"), item) for key, item in value.items()
        }
    if isinstance(value, np.ndarray):
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, value, allow_pickle=False)
        return ["array"]
    if isinstance(value, bytes):
        archive.writestr(f"{name}.bin", value)
        return ["bytes"]
    if isinstance(value, list):
        _write(archive, f"{name}.sizes", np.fromiter(map(len, value), np.int64))
        unbuffered: Any = archive.open(f"{name}.bin", "w", force_zip64=True)
        with io.BufferedWriter(unbuffered, _BUFFER_BYTES) as member:
            member.writelines(value)
        return ["list of bytes"]
    return value


def _read(archive: zipfile.ZipFile, name: str, outline: Any) -> Any:
    """Rebuilds a value from its part of tree.json and the members of the zip."""
    match outline:
        case dict():
            return {key: _read(archive, f"{name}/{key}", item) for key, item in outline.items()}
        case ["array"]:
            with archive.open(f"{name}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # The checksum is only tested at the end.
                    raise ValueError(f"{name} is longer than its shape")
                return array
        case ["bytes"]:
            return archive.read(f"{name}.bin")
        case ["list of bytes"]:
            sizes = _read(archive, f"{name}.sizes", ["array"])
            unbuffered: Any = archive.open(f"{name}.bin")
            with io.BufferedReader(unbuffered, _BUFFER_BYTES) as member:
                return [member.read(size) for size in sizes.tolist()]
    return outline
