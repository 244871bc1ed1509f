"""What every agent has: a session, variables that can be stored, and a way to ask its network."""

import abc
import functools
import typing
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import tensorflow.compat.v1 as tf

from testbed import graphs
from testbed.config import RunConfig
from testbed.envs.game import Action, Spec
from testbed.head_start.session import SharedSession
from testbed.papers import Arrays
from testbed.replay.memory import Batch
from testbed.support import graph_checks
from testbed.support.errors import UserError


class Signature(typing.NamedTuple):
    """The acting network's inputs and outputs, for `watch`, `export` and the Python interface.

    Attributes:
        states: the placeholder for [B, *state shape].
        outputs: [B] `actions`, the greedy or likeliest ones. With them, [B, A] `q_values`, perhaps
            with [B, A, N] `distributions` over the [N] `atoms`; or [B] `values` with a [B, A]
            `policy`; or, if the actions are continuous, `values` and `variances`.
        weights: the variables that the outputs depend on.
        memory: for each LSTM, the input that it starts from and the output that it ends with.
    """

    states: tf.Tensor
    outputs: Mapping[str, tf.Tensor]
    weights: Sequence[tf.Variable]
    memory: Sequence[tuple[tf.Tensor, tf.Tensor]] = ()


class GraphAgent(abc.ABC):
    """The base class of each paper's `Agent`, with all that runs and tools need of an agent.

    A paper adds `build` and `act`, and whatever its loop calls. The agent lives in the graph of
    `session`, or in a graph and a session of its own.
    """

    is_threaded = False  # If several threads call it at once, each op stays on its caller's.

    def __init__(self, config: RunConfig, spec: Spec, session: tf.Session | None = None) -> None:
        self.config, self.spec = config, spec
        # A small dense network takes less time than a call to a GPU does.
        self.on_gpu = graphs.uses_gpu(config, suits_gpu=spec.is_image and not self.is_threaded)
        self.session = session or self._own_session()
        self.graph = self.session.graph
        with graphs.building(self.graph, config, self.on_gpu):
            others = len(tf.global_variables())
            self._redraws = [] if session else [graphs.count_redraws()]
            self.signature = self.build()
            self.variables = tf.global_variables()[others:]
            initializer = tf.variables_initializer(self.variables)
            self.session.run([count.initializer for count in self._redraws])
            self.session.run(initializer)

    @abc.abstractmethod
    def build(self) -> Signature:
        """Adds the networks, the loss and the optimizer to the graph, and returns the signature."""

    @abc.abstractmethod
    def act(self, state: np.ndarray, epsilon: float, random: np.random.Generator) -> Action:
        """Returns the action for an evaluation or, with the chance `epsilon`, a random one."""

    def check_graph(self) -> None:
        """Refuses a graph whose training could not be repeated, or whose pixels are unscaled."""
        graph_checks.check(self.graph, self.signature.outputs.values(), self.is_threaded)

    def start_game(self) -> None:  # noqa: B027
        """Forgets the game before. Most agents remember nothing from one step to the next."""

    def copy_to_target(self) -> None:  # noqa: B027
        """Gives the target network the acting network's weights. An agent with one overrides it."""

    def predict(self, states: np.ndarray) -> Arrays:
        """Returns the signature's outputs for [B, *state shape] states, by name.

        An LSTM takes them as a game's next B steps, but does not remember them afterwards.
        """
        copies = map(np.array, self._predict_call(states))  # A constant's memory is the graph's.
        return dict(zip(self.signature.outputs, copies, strict=True))

    def probe(self, states: np.ndarray) -> Arrays:
        """Returns all that `act` computes from these states, to be stored with the weights."""
        return self.predict(states)

    def diagnostics(self) -> dict[str, float]:
        """Returns the figures to record beside each evaluation, by name."""
        return {}

    def weights(self) -> Arrays:
        """Returns the values of the variables that acting needs, by name."""
        return graphs.read_variables(self.session, self.signature.weights)

    def load_weights(self, weights: Arrays) -> None:
        """Sets the variables that acting needs. A target's or an optimizer's are passed over."""
        own = {variable.op.name for variable in self.signature.weights}
        scopes = tuple(name.partition("/")[0] + "/" for name in own)
        for name in weights.keys() - own:
            if name.startswith(scopes) and name.rpartition("/")[0] not in weights:
                raise UserError(
                    f"This network has no place for the stored {name!r:.80}: the weights belong "
                    "to another game or network."
                )
        graphs.write_variables(self.session, self.signature.weights, weights)

    def save(self) -> Arrays:
        """Returns the values of all the variables that training needs, by name."""
        saved = graphs.read_variables(self.session, [*self.variables, *self._redraws])
        # Only a run that has reset some weights needs the count.
        return {name: x for name, x in saved.items() if name != graphs.REDRAWS or x}

    def restore(self, saved: Arrays) -> None:
        """Sets all the variables to the values that `save` returned."""
        saved = {graphs.REDRAWS: np.zeros((), np.int64)} | saved
        graphs.write_variables(self.session, [*self.variables, *self._redraws], saved)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    @functools.cached_property
    def _predict_call(self) -> graphs.Call:
        """The call from the signature's states to its outputs."""
        with self.graph.as_default():  # An output may be a variable, which must be read.
            outputs = [tf.convert_to_tensor(x) for x in self.signature.outputs.values()]
        return graphs.Call(self.session, [self.signature.states], outputs)

    def _own_session(self) -> tf.Session:
        """Returns a session on a new graph. It allows a `head_start` where that saves time."""
        is_image = self.spec.is_image
        threads = 1 if self.is_threaded else graphs.default_threads_per_op(is_small=not is_image)
        shared = threads > 1 and is_image and self.config.tuned and not self.on_gpu
        kind = SharedSession if shared else tf.Session
        graph = tf.Graph()
        graph.seed = self.config.seed  # For first weights that TensorFlow's own initializers draw.
        return graphs.make_session(graph, self.on_gpu, threads, kind)


def batch_placeholders(spec: Spec) -> Batch:
    """Returns a placeholder for each part of a batch from the replay memory."""
    return Batch(
        state=tf.placeholder(spec.dtype, [None, *spec.state_shape], "state"),
        action=tf.placeholder(tf.int32, [None], "action"),
        reward=tf.placeholder(tf.float32, [None], "reward"),
        discount=tf.placeholder(tf.float32, [None], "discount"),
        next_state=tf.placeholder(spec.dtype, [None, *spec.state_shape], "next_state"),
    )
