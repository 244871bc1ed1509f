"""The integrated agent's graph, and the calls that run it."""

import functools
from collections.abc import Callable
from typing import Self

import numpy as np
import tensorflow.compat.v1 as tf

import custom_ops
from rainbow import loss
from rainbow.config import Config
from rainbow.network import network
from rainbow.noise import Noise
from testbed import graphs
from testbed.envs.game import Spec
from testbed.replay.memory import Batch
from testbed.thoughts import Thoughts


class Agent:
    """An online and a target network, in `graph` or in a graph of their own.

    Args:
        config: which components it has.
        spec: what it sees and can do.
        graph: where to build.
        session: of that graph, to use instead of one of its own.
        build_network: in place of `network`, from a state and a `Noise` to [B, A, N] logits.
        optimizer: in place of the config's Adam and clipping.
    """

    diagnostic_names: tuple[str, ...] = ()

    def __init__(
        self,
        config: Config,
        spec: Spec,
        graph: tf.Graph | None = None,
        *,
        session: tf.Session | None = None,
        build_network: Callable[[tf.Tensor, Noise], tf.Tensor] | None = None,
        optimizer: tf.train.Optimizer | None = None,
    ) -> None:
        self.graph = graph or tf.Graph()
        self.session = session or graphs.make_session(self.graph)
        self._config, self._spec, self._optimizer = config, spec, optimizer
        self._network = build_network or functools.partial(
            network, num_actions=spec.num_actions, config=config
        )
        with graphs.building(self.graph, config):
            others = len(tf.global_variables())
            self._build()
            self._variables = tf.global_variables()[others:]
            self.session.run(tf.variables_initializer(self._variables))
        if config.initial_target_copy:
            self.copy_to_target()

    def _build(self) -> None:
        config, spec = self._config, self._spec
        batch = Batch(
            state=tf.placeholder(spec.dtype, [None, *spec.state_shape], "state"),
            action=tf.placeholder(tf.int32, [None], "action"),
            reward=tf.placeholder(tf.float32, [None], "reward"),
            discount=tf.placeholder(tf.float32, [None], "discount"),
            next_state=tf.placeholder(spec.dtype, [None, *spec.state_shape], "next_state"),
        )
        drawn_priorities = tf.placeholder(tf.float64, [None], "priorities")
        beta = tf.placeholder(tf.float64, [], "beta")
        self._support = np.linspace(config.lowest_atom, config.v_max, config.atoms)
        support = tf.constant(self._support, tf.float32)

        def q_values(outputs: tf.Tensor) -> tf.Tensor:
            if config.distributional:
                return loss.expected_values(outputs, support)
            return tf.squeeze(outputs, axis=2)

        # Each of the three passes has its own noise.
        self._noises = noise, target_noise, choosing_noise = Noise(), Noise(), Noise()
        with tf.variable_scope("online") as online:
            outputs = self._network(batch.state, noise)
        with tf.variable_scope("target") as target:
            choosing = next_outputs = self._network(batch.next_state, target_noise)
        if config.double_q:
            with tf.variable_scope(online, reuse=True):
                choosing = self._network(batch.next_state, choosing_noise)
        self._online = online.trainable_variables()
        self._copy = graphs.copy(self._online, target.trainable_variables())

        # The prediction for the action taken, against the target network's for the best one.
        prediction = loss.for_action(outputs, batch.action)
        bootstrap = loss.for_action(next_outputs, tf.argmax(q_values(choosing), axis=1))
        if config.distributional:
            goal = loss.target_distribution(batch.reward, batch.discount, bootstrap, support)
            losses = surprise = loss.cross_entropy(goal, prediction)
            if config.priority_loss == "kl":
                surprise = loss.kl_divergence(goal, prediction)
        else:
            error = loss.td_error(prediction[:, 0], batch.reward, batch.discount, bootstrap[:, 0])
            losses, surprise = loss.huber(error), tf.abs(error)
        total = tf.reduce_mean(loss.importance_weights(drawn_priorities, beta) * losses)
        priorities = loss.priority(surprise, config.priority_exponent)
        update = self._minimize(total)

        noises = [e for each in self._noises for e in each.placeholders]
        acting = [batch.state, *noise.placeholders]
        self._q = graphs.Call(self.session, acting, [q_values(outputs)])
        self._distributions = graphs.Call(self.session, acting, [tf.nn.softmax(outputs)])
        self._update = graphs.Call(
            self.session, [*batch, drawn_priorities, beta, *noises], [total, priorities], [update]
        )

    def _minimize(self, total: tf.Tensor) -> tf.Operation:
        config = self._config
        if self._optimizer:
            return self._optimizer.minimize(total, var_list=self._online)
        gradients, scale = tf.gradients(total, self._online), 1.0
        if config.max_gradient_norm:
            scale, _ = custom_ops.clipping_scale(gradients, config.max_gradient_norm)
        adam = custom_ops.AdamOptimizer(
            config.learning_rate,
            epsilon=config.optimizer_epsilon,
            tensorflow_epsilon=config.tensorflow_epsilon,
        )
        return adam.apply_gradients(zip(gradients, self._online, strict=True), scale=scale)

    def q_values(self, states: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """[B, *state shape] to [B, actions]: with new noise from `random`, or with none."""
        noise = self._noises[0]
        return self._q(states, *(noise.draw(random) if random else noise.silence()))[0]

    def explore(self, state: np.ndarray, epsilon: float, random: np.random.Generator) -> int:
        """The action in training. Noise is drawn anew for each one, as in DQN Zoo."""
        return self._choose(state, epsilon, random, with_noise=True)

    def act(self, state: np.ndarray, epsilon: float, random: np.random.Generator) -> int:
        """The action in an evaluation."""
        return self._choose(state, epsilon, random, with_noise=self._config.eval_noise)

    def _choose(
        self, state: np.ndarray, epsilon: float, random: np.random.Generator, with_noise: bool
    ) -> int:
        if random.random() < epsilon:
            return int(random.integers(self._spec.num_actions))
        return int(self.q_values(state[None], random if with_noise else None).argmax())

    def thoughts(self, state: np.ndarray) -> Thoughts:
        """Without noise."""
        q = self.q_values(state[None])[0]
        if not self._config.distributional:
            return Thoughts(q)
        distributions = self._distributions(state[None], *self._noises[0].silence())[0]
        return Thoughts(q, self._support, distributions[0])

    def update(
        self, batch: Batch, priorities: np.ndarray, beta: float, random: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """One gradient step on a batch that was drawn with these [B] priorities.

        Returns the loss and the transitions' new priorities, both from before the step.
        """
        noises = [e for noise in self._noises for e in noise.draw(random)]
        total, new_priorities = self._update(*batch, priorities, beta, *noises)
        return float(total), new_priorities

    def copy_to_target(self) -> None:
        self.session.run(self._copy)

    def diagnostics(self) -> dict[str, float]:
        return {}

    def weights(self) -> dict[str, np.ndarray]:
        """The online network's variables, by name."""
        return graphs.read_variables(self.session, self._online)

    def load_weights(self, weights: dict[str, np.ndarray]) -> None:
        graphs.write_variables(self.session, self._online, weights)

    def save(self) -> dict[str, np.ndarray]:
        """Both networks and the optimizer's state, by name."""
        saved = graphs.read_variables(self.session, self._variables)
        return {name: np.asarray(value) for name, value in saved.items()}

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        graphs.write_variables(self.session, self._variables, saved)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()
