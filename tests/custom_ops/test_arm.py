"""The arithmetic, compiled for aarch64 and run under QEMU, against float64.

On Debian: apt-get install clang g++-aarch64-linux-gnu qemu-user
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from custom_ops import build

TOOLS = ("clang++", "aarch64-linux-gnu-g++", "qemu-aarch64")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}"),
]
INPUTS, UNITS = 70, 37  # Neither is a whole number of vectors.


@pytest.fixture(
    scope="module", params=["aarch64-linux-gnu-g++", "clang++ --target=aarch64-linux-gnu"]
)
def program(request, tmp_path_factory):
    math, program = build.SOURCES / "math", tmp_path_factory.mktemp("arm") / "arithmetic"
    sources = [
        math / "arithmetic.cc",
        math / "dispatch.cc",
        Path(__file__).with_name("arithmetic.cc"),
    ]
    flags = [*build.ARITHMETIC_FLAGS, "-DINSTRUCTION_SET=baseline", f"-I{math}", "-static"]
    subprocess.run([*shlex.split(request.param), *flags, *sources, "-o", program], check=True)
    return program


def test_the_products_and_optimizers_use_neon_vectors(program):
    listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-dC", program], text=True)
    functions = [text.partition("\n")[::2] for text in listing.split("\n\n")]

    def count(name, instruction):
        return sum(len(re.findall(instruction, code)) for title, code in functions if name in title)

    assert count("Multiply", r"fmla\s+v\d+\.4s") > 100
    assert count("MultiplyTile", r"fmadd\s+s") == count("MultiplyRows", r"fmadd\s+s") == 0
    for optimizer in ("Graves", "Adam", "RMSProp"):
        assert count(optimizer, r"fsqrt\s+v\d+\.4s") > 0, optimizer


def layer(name, function, dy, **inputs):
    """The output `NAME_y`, and the gradient `NAME_dx` for each input `x`."""
    inputs = {key: tf.Variable(value, dtype=tf.float64) for key, value in inputs.items()}
    with tf.GradientTape() as tape:
        y = function(**inputs)
    gradients = tape.gradient(y, inputs, tf.constant(dy))
    return {f"{name}_y": y} | {f"{name}_d{key}": x for key, x in gradients.items()}


@pytest.mark.parametrize(("batch", "zeros"), [(1, 0), (13, 0), (21, 0.8)])
def test_every_layer_and_optimizer_matches_float64(program, batch, zeros, tmp_path):
    random = np.random.default_rng(0)
    shapes = {"x": (batch, INPUTS), "b": UNITS, "dy": (batch, UNITS), "in": INPUTS, "out": UNITS}
    shapes |= dict.fromkeys(("w", "sigma"), (INPUTS, UNITS)) | {"taps": (9, INPUTS, UNITS)}
    shapes |= {"memory": (2, UNITS), "lstm_w": (INPUTS + UNITS, 4 * UNITS), "lstm_b": 4 * UNITS}
    given = {name: random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    given["x"][:, ::3] = 0  # The kernels skip such columns.
    given["x"] *= random.random(shapes["x"]) >= zeros
    x, w, b, dy = (given[name] for name in ("x", "w", "b", "dy"))
    patches = random.integers(-1, batch, (batch, 9), np.int32)  # -1 is padding.
    pixels = np.tile(random.integers(0, 256, (1, 8, 8, 4), np.uint8), (2, 1, 1, 1))

    def conv(x, w, b):
        rows = tf.one_hot(patches, batch, dtype=tf.float64) @ x
        return tf.nn.relu(tf.einsum("pti,tiu->pu", rows, w) + b)

    def lstm(x, b):
        (c, h), outputs = given["memory"][:, None], []
        for t in range(batch):
            i, g, f, o = tf.split(tf.concat([x[t : t + 1], h], 1) @ given["lstm_w"] + b, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            outputs.append(h := tf.sigmoid(o) * tf.tanh(c))
        return tf.concat(outputs, 0)

    noise, g = given["sigma"] * np.outer(given["in"], given["out"]), x.T @ dy
    expected = {
        **layer("dense", lambda x, w, b: tf.nn.relu(x @ w + b), dy, x=x, w=w, b=b),
        **layer("noisy", lambda x, w, b: tf.nn.relu(x @ (w + noise) + b), dy, x=x, w=w, b=b),
        **layer("conv", conv, dy, x=x, w=given["taps"], b=b),
        **layer("lstm", lstm, dy, x=x, b=given["lstm_b"]),
        # First steps, with the weights and all running means at 0.
        "graves": -0.1 * g / np.sqrt(0.05 * g**2 - (0.05 * g) ** 2 + 0.01),
        "rmsprop": -0.1 * g / np.sqrt(0.01 * g**2 + 0.1),
        "adam": -0.1 * 0.1 * g / (np.sqrt(0.01 * g**2) + 0.1),
    }

    scratch = "delta cells map c gates joined dc dmemory dgates n m d v m1 m2"
    for name in [*expected, *scratch.split()]:
        (tmp_path / name).write_bytes(bytes(200_000))
    arrays = {name: array.astype(np.float32) for name, array in given.items()}
    for name, array in (arrays | {"patches": patches, "pixels": pixels}).items():
        array.tofile(tmp_path / name)
    sizes = map(str, (batch, INPUTS, UNITS))
    subprocess.run(["qemu-aarch64", program, *sizes], cwd=tmp_path, check=True)

    for name, value in expected.items():
        found = np.fromfile(tmp_path / name, np.float32, np.size(value))
        np.testing.assert_allclose(found, np.ravel(value), 1e-4, 1e-5, err_msg=name)
    numbers = np.fromfile(tmp_path / "map", np.int32, 8)
    cells = np.fromfile(tmp_path / "cells", np.uint8, 4 * 64).reshape(4, 4, 4, 4)
    tiles = pixels.reshape(2, 2, 4, 2, 4, 4).swapaxes(2, 3).reshape(8, 4, 4, 4)
    np.testing.assert_array_equal(cells[numbers], tiles)
