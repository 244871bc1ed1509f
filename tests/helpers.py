"""What several test files share."""

import csv
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

needs_legacy = pytest.mark.skipif(
    not os.environ.get("REQUIRE_LEGACY")
    and not all(importlib.util.find_spec(name) for name in ("gym", "atari_py")),
    reason="needs gym and atari-py: make legacy",
)
EMULATORS = ["ale-py", pytest.param("atari-py", marks=needs_legacy)]


def start_python(*arguments, cwd=ROOT, **environment):
    """A new process, in an environment like a user's."""
    inherited = {name: x for name, x in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=inherited | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def python(*arguments, **options):
    """Runs a new process to its end, and returns its exit status, output and error output."""
    process = start_python(*arguments, **options)
    output, errors = process.communicate()
    return process.returncode, output, errors


def write_script(path, commands):
    """A stand-in for a program that this machine lacks."""
    path.write_text(f"#!/bin/sh\n{commands}\n")
    path.chmod(0o755)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write_ram(emulator, values):
    """Sets bytes of RAM, by address. atari-py can only do so in a snapshot, where each has four."""
    snapshot, ram = emulator._take_snapshot(), emulator.ale.getRAM().astype("<i4")
    old = ram.tobytes()
    ram[list(values)] = list(values.values())
    assert snapshot.count(old) == 1
    emulator._load_snapshot(snapshot.replace(old, ram.tobytes()))
