"""Helps to build and run a graph: a choice of kernels, a session, fast calls and variables."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import config_pb2

import custom_ops
from testbed.config import RunConfig
from testbed.support import gpu, graph_checks, machine, randomness
from testbed.support.errors import UserError

# The name of a graph's count of redraws, and of a collection with the tensor that adds one to it.
REDRAWS = "redraws_of_weights"


def uses_gpu(config: RunConfig, suits_gpu: bool) -> bool:
    """Returns whether the network will run on a GPU. `suits_gpu` decides for `--device auto`."""
    if config.device == "cpu" or (config.device == "auto" and not suits_gpu):
        return False
    found = bool(tf.config.get_visible_devices("GPU"))
    if config.device == "gpu" and not found:
        raise UserError(
            "--device gpu needs a GPU, and TensorFlow finds none. Check `nvidia-smi` and "
            "CUDA_VISIBLE_DEVICES, install 'tensorflow[and-cuda]', or drop the flag."
        )
    if found:
        gpu.check_usable(make_session)
    return found


@contextlib.contextmanager
def building(graph: tf.Graph, config: RunConfig, on_gpu: bool) -> Iterator[None]:
    """Puts the ops that the block makes into `graph`, with the kernels that the config names."""
    place = contextlib.nullcontext() if on_gpu else graph.device("/cpu:*")
    try:
        with graph.as_default(), place, custom_ops.use_kernels(config.kernels):
            yield
    except custom_ops.BuildError as error:
        raise UserError(str(error)) from error


def default_threads_per_op(is_small: bool = False) -> int:
    """Returns how many threads share an op: `TF_NUM_INTRAOP_THREADS`, or one for each core.

    A small network gets one, since its ops take less time than waking another thread does.
    """
    asked = int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
    return asked or (1 if is_small else machine.cores())


def make_session(
    graph: tf.Graph, on_gpu: bool, threads_per_op: int = 0, kind: type[tf.Session] = tf.Session
) -> tf.Session:
    """Returns a session for the graph, in which an op may use so many threads."""
    # Without this, all of a process's sessions would share the pool that the first one asked for.
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
    options = tf.ConfigProto(
        # -1 runs the graph on the calling thread. The networks are chains with nothing to run side
        # by side, and waking a pool costs more than acting does.
        inter_op_parallelism_threads=-1,
        intra_op_parallelism_threads=threads_per_op or default_threads_per_op(),
        allow_soft_placement=True,
        device_count={} if on_gpu else {"GPU": 0},  # Or it would take some of each one's memory.
    )
    options.gpu_options.allow_growth = True
    return kind(graph=graph, config=options)


class Call:
    """A quick `session.run` for fixed feeds and fetches, which spends little time in Python.

    Calling it with a value for each feed runs `ops`, and returns the value of each fetch. Unlike
    with `run`, a fetched variable is not a copy.
    """

    def __init__(
        self,
        session: tf.Session,
        feeds: Sequence[tf.Tensor] = (),
        fetches: Sequence[tf.Tensor] = (),
        ops: Sequence[tf.Operation] = (),
    ) -> None:
        self._session, self._feeds = session, feeds
        self._checked_shapes: list[tuple[int, ...]] = []
        self._dtypes = [feed.dtype.as_numpy_dtype for feed in feeds]
        self._options = config_pb2.CallableOptions(
            feed=[feed.name for feed in feeds],
            fetch=[fetch.name for fetch in fetches],
            target=[op.name for op in ops],
        )
        if ops:
            session.graph.add_to_collection(graph_checks.CALLS, " ".join(self._options.target))

    def __call__(self, *values: Any) -> list[np.ndarray]:
        arrays = [np.asarray(x, dtype) for x, dtype in zip(values, self._dtypes, strict=True)]
        if (shapes := [array.shape for array in arrays]) != self._checked_shapes:
            for feed, shape in zip(self._feeds, shapes, strict=True):
                if not feed.shape.is_compatible_with(shape):
                    raise ValueError(f"{feed.name} must have the shape {feed.shape}, not {shape}")
            self._checked_shapes = shapes
        return list(self._callable(*arrays))

    def prepare(self) -> None:
        """Has TensorFlow optimize this call's graph now, and not at the first call.

        That briefly takes much memory, which the C library then keeps for the thread that did it.
        """
        _ = self._callable

    @functools.cached_property
    def _callable(self) -> Any:
        """Returns TensorFlow's function for this call. `make_callable` is as slow as `run`."""
        return self._session._make_callable_from_options(self._options)


def uniform_variable(name: str, shape: Sequence[int], bound: float, seed: int) -> tf.Variable:
    """Returns a new variable whose first values are uniform in ±bound."""
    draw = functools.partial(tf.random.stateless_uniform, minval=-bound, maxval=bound)
    return _random_variable(name, shape, draw, seed)


def normal_variable(name: str, shape: Sequence[int], deviation: float, seed: int) -> tf.Variable:
    """Returns a new variable whose first values are normal around 0, with this deviation."""
    draw = functools.partial(tf.random.stateless_normal, stddev=deviation)
    return _random_variable(name, shape, draw, seed)


def _random_variable(
    name: str, shape: Sequence[int], draw: Callable[..., tf.Tensor], seed: int
) -> tf.Variable:
    """Returns a variable whose first values depend only on the seed and its full name.

    In an agent's graph, its initializer draws other values each time that it is run again.
    """
    words = randomness.key(seed, tf.get_variable_scope().name, name).view(np.int64)

    def first_values(
        shape: Sequence[int], dtype: tf.DType, partition_info: object = None
    ) -> tf.Tensor:
        return draw(shape, words, dtype=dtype)

    known = len(tf.global_variables())
    variable = tf.get_variable(name, shape, tf.float32, first_values, use_resource=True)
    is_new = len(tf.global_variables()) > known  # One that is reused keeps its own initializer.
    for redraws in tf.get_collection(REDRAWS) if is_new else ():
        with tf.init_scope():  # `initial_value` stays as it is, since a loss may pull towards it.
            values = draw(variable.shape, words + redraws)
            variable._initializer_op = variable.assign(values, read_value=False)
    return variable


def count_redraws() -> tf.Variable:
    """Returns a variable that counts how often weights are drawn anew, which seeds each draw."""
    with tf.device("/cpu:*"):
        # The first draw makes it 0.
        count = tf.Variable(
            np.int64(-1), trainable=False, collections=[], name=REDRAWS, use_resource=True
        )
        tf.add_to_collection(REDRAWS, count.assign_add(1))
    return count


def reset(weights: Sequence[tf.Variable], optimizer: tf.train.Optimizer) -> tf.Operation:
    """Returns an op that draws these weights anew, and restarts the optimizer's state for them.

    Adam has one count of updates for all its weights. That restarts too, or the new weights' first
    steps would be several times too long.
    """
    slots = (optimizer.get_slot(x, name) for x in weights for name in optimizer.get_slot_names())
    state = [*(slot for slot in slots if slot is not None), *optimizer._non_slot_variables()]
    return tf.variables_initializer([*weights, *state], name="reset")


def random_seed(seed: int) -> tf.Tensor:
    """Returns a `seed` for one of TensorFlow's stateless random ops, which is new at every call.

    Checkpoints hold its count of calls, so a resumed run draws what an unbroken one would.
    """
    if tf.get_default_graph().building_function:
        raise UserError(
            "graphs.random_seed cannot be used within tf.map_fn or another loop or branch. Draw "
            "all the random numbers before it, and pass them in."
        )
    with tf.get_default_graph().name_scope(None), tf.device("/cpu:*"):
        calls = tf.Variable(np.int64(0), trainable=False, name="random_seed", use_resource=True)
        tf.add_to_collection(graph_checks.SEEDS, calls.op)
        return randomness.key(seed, calls.op.name).view(np.int64) + calls.assign_add(1)


def copy(sources: Sequence[tf.Variable], copies: Sequence[tf.Variable]) -> tf.Operation:
    """Returns an op that sets each variable of `copies` to the value of its source."""
    pairs = zip(sources, copies, strict=True)
    return tf.group([custom_ops.copy_variable(source, to) for source, to in pairs])


def read_variables(session: tf.Session, variables: Sequence[tf.Variable]) -> dict[str, np.ndarray]:
    """Returns the value of each variable, by its name."""
    values = session.run({variable.op.name: variable for variable in variables})
    return {name: np.asarray(value) for name, value in values.items()}  # Scalars too.


def write_variables(
    session: tf.Session, variables: Sequence[tf.Variable], values: Mapping[str, np.ndarray]
) -> None:
    """Sets each variable to the value under its name."""
    feed = {}
    for variable in variables:
        value = values.get(variable.op.name)
        if not isinstance(value, np.ndarray | np.generic) or variable.shape != value.shape:
            raise UserError(
                f"The stored weights have no {variable.op.name} of shape {variable.shape}: "
                "they belong to another game or network."
            )
        # An initializer is an assignment, so feeding it needs no new op. It may keep the array.
        feed[variable.initializer.inputs[1]] = np.array(value)
    session.run([variable.initializer for variable in variables], feed)
