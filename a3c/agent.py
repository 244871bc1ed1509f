"""The global net, its optimizer, and the one session in which all the workers run."""

import threading
from typing import Self

import numpy as np
import scipy.special
import tensorflow.compat.v1 as tf

from a3c.actor_critic import ActorCritic, softmax_heads
from a3c.config import Config
from a3c.learner import Learner, Player
from a3c.method import Method
from a3c.network import Network
from a3c.variants.continuous import gaussian_heads
from a3c.variants.q_learning import QLearning, TargetNetwork
from custom_ops import SharedRMSPropOptimizer
from testbed import graphs
from testbed.envs.game import Action, Spec
from testbed.thoughts import Thoughts


class Agent:
    """The global net and `workers` learners of it, in `graph` or in a graph of their own."""

    diagnostic_names: tuple[str, ...] = ()

    def __init__(
        self, config: Config, spec: Spec, graph: tf.Graph | None = None, workers: int = 0
    ) -> None:
        self.graph = graph or tf.Graph()
        self._config, self._spec = config, spec
        # Each worker's ops run on its own thread: the workers are the parallelism.
        self.session = graphs.make_session(self.graph, threads_per_op=1)
        with graphs.building(self.graph, config), self.graph.device("/cpu:0"):
            others = len(tf.global_variables())
            self._build(workers)
            initialize = tf.variables_initializer(tf.global_variables()[others:])
        self.session.run(initialize)
        if self._target:
            self._target.update()
        self._evaluating = threading.local()

    def _build(self, workers: int) -> None:
        config = self._config
        self._target = None
        if config.method != "actor-critic":
            with tf.variable_scope("target"):
                self._target = TargetNetwork(self.session, Network(self._spec, config))

        with tf.variable_scope("global") as global_scope:
            self._global = self._method()
        self._weights = global_scope.trainable_variables()

        learning_rate = tf.placeholder(tf.float32, [], "learning_rate")
        optimizer = SharedRMSPropOptimizer(learning_rate, config.decay, config.optimizer_epsilon)
        self.learners = []
        for worker in range(workers):
            # Algorithm 1 has no thread-specific weights: the one-step methods use the global ones.
            shares = config.method.startswith("one-step")
            with tf.variable_scope(global_scope if shares else f"worker{worker}", reuse=shares):
                method = self._method(worker)
            self.learners.append(
                Learner(self.session, method, self._weights, optimizer, learning_rate, config)
            )

        self._saved = [*self._weights, *optimizer.variables()]
        if self._target:
            self._target.follow(self._weights)
            self._saved += self._target.scope.trainable_variables()
        self._player = Player(self.session, self._global)

    def _method(self, worker: int = 0) -> Method:
        """Builds a network with its heads, in the current variable scope."""
        config, network = self._config, Network(self._spec, self._config)
        if self._target:
            return QLearning(network, self._target, worker, config)
        heads = gaussian_heads if config.policy == "gaussian" else softmax_heads
        return ActorCritic(network, heads, config)

    def start_game(self) -> None:
        """Clears what `act` remembers on this thread."""
        self._evaluating.memory = self._global.network.blank_memory()

    def act(self, state: np.ndarray, epsilon: float, random: np.random.Generator) -> Action:
        """The global net's action in an evaluation or, with the chance `epsilon`, any other."""
        if not hasattr(self._evaluating, "memory"):
            self.start_game()
        prediction, self._evaluating.memory = self._player(state, self._evaluating.memory)
        if random.random() < epsilon:
            return int(random.integers(self._spec.num_actions))
        return self._global.exploit(prediction, random)

    def thoughts(self, state: np.ndarray) -> Thoughts:
        """What `act` would go by next. An LSTM does not advance."""
        blank = self._global.network.blank_memory()
        prediction, _ = self._player(state, getattr(self._evaluating, "memory", blank))
        if self._target:
            return Thoughts(q=prediction[0])
        if self._spec.continuous:
            return Thoughts(value=float(prediction[0]), mean_action=prediction[1])
        return Thoughts(value=float(prediction[0]), policy=scipy.special.softmax(prediction[1]))

    def diagnostics(self) -> dict[str, float]:
        return {}

    def weights(self) -> dict[str, np.ndarray]:
        """The global net's variables, by name."""
        return graphs.read_variables(self.session, self._weights)

    def load_weights(self, weights: dict[str, np.ndarray]) -> None:
        graphs.write_variables(self.session, self._weights, weights)

    def save(self) -> dict[str, np.ndarray]:
        """The global net, the optimizer's statistics and any target network, by name."""
        return graphs.read_variables(self.session, self._saved)

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        graphs.write_variables(self.session, self._saved, saved)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()
