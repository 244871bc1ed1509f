"""Finding out, before a run starts, whether a GPU that TensorFlow lists can do the work."""

import functools
import re
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from testbed.support.errors import UserError


@functools.cache
def check_usable(make_session: Callable[..., tf.Session]) -> None:
    """Takes a tiny network's gradient on the GPU, and raises a UserError if that fails.

    TensorFlow also lists a GPU that is too new or too old for its kernels, that has no memory
    left, or whose cuDNN is of the wrong version. Those fail only at a session or an op.
    The caller makes the session, since a process's first one fixes its use of GPU memory.
    """
    with tf.Graph().as_default() as graph:
        images = tf.placeholder(tf.float32, [2, 2, 2, 2])  # Constants would be folded on the CPU.
        features = tf.reshape(tf.nn.conv2d(images, images, 1, "VALID"), [2, 2])  # cuDNN
        # A product needs cuBLAS, and a square root may be compiled on the spot, with libdevice.
        gradient = tf.gradients(tf.sqrt(features @ features), images)
    try:
        with make_session(graph, on_gpu=True) as session:
            session.run(gradient, {images: np.ones(images.shape)})
    except tf.errors.OpError as error:
        # The cause follows a traceback of where the op was made, which ends with the op's name.
        cause = " ".join(re.split(r"Node: '.*'\n", error.message)[-1].split())
        raise UserError(
            f"TensorFlow lists a GPU but cannot use it: {cause:.300}\nTo train on the CPU, pass "
            "--device cpu. To keep any command off the GPU, set CUDA_VISIBLE_DEVICES=-1."
        ) from error
