import contextlib
import dataclasses
import threading
from unittest import mock

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util

from custom_ops import crew
from dqn_nature.config import NATURE
from rainbow.config import RAINBOW
from testbed import graphs, training
from testbed.envs.environment import Transition
from testbed.envs.game import Spec
from testbed.head_start import head_start, session
from testbed.replay.prioritized import PrioritizedReplay
from testbed.runs import archive
from testbed.runs.folder import RunFolder
from testbed.support.randomness import Stream


@pytest.fixture(autouse=True)
def _any_update_starts_early(request, monkeypatch):
    if "preset" not in request.fixturenames:
        monkeypatch.setattr("testbed.head_start.safety.unknown_module", lambda *_: None)


class Counter:
    """An update that makes x <- 2 x + step, from a replay whose steps show their numbers."""

    def __init__(self, forward=lambda x: x):
        self.session = graphs.make_session(tf.Graph(), False, 2, session.SharedSession)
        self.replay = PrioritizedReplay(8, Spec(2, (1,)), gamma=1.0)
        self.threads = []  # For each update, whether it began on the main one.
        with self.session.graph.as_default():
            self.x, step = tf.Variable(1, use_resource=True), tf.placeholder(tf.int32, [])
            seen = forward(self.x + 0)
            value = 2 * seen + step
            self.write = self.x.assign(value, read_value=False)
            self._call = graphs.Call(self.session, [step], [value], [self.write])
            self.read = graphs.Call(self.session, [], [seen])
            self.count = tf.Variable(0, use_resource=True)
            self.reset = self.x.assign(0)
        self.session.run([self.x.initializer, self.count.initializer])

    def play(self, steps):
        for _ in range(steps):
            frame = np.float32([self.replay.steps])
            self.replay.add(Transition(frame, 0, 0, frame + 1, False, not self.replay.steps))

    def update(self, step):
        self.threads.append(threading.current_thread() is threading.main_thread())
        return int(self._call(step)[0])


def test_an_update_starts_early_and_changes_nothing_until_it_is_due():
    counter = Counter()
    with head_start(counter.update, 4, counter.session, counter.replay) as update:
        assert update(4) == 6
        counter.play(4)
        assert counter.session.graph.get_operation_by_name("wait_for_turn")
        assert counter.read() == [6]
        assert update(8) == 20
    assert counter.read() == [20]  # The one for step 12 was dropped.
    assert counter.threads == [True, False, False]


@pytest.mark.parametrize(
    ("steps", "reset", "step", "expected"), [(4, True, 8, 8), (3, False, 8, 20), (4, False, 9, 21)]
)
def test_it_is_made_again_if_what_it_assumed_has_changed(steps, reset, step, expected):
    counter = Counter()
    with head_start(counter.update, 4, counter.session, counter.replay) as update:
        update(4)
        counter.play(steps)
        if reset:
            counter.session.run(counter.reset)
        assert update(step) == expected
    assert counter.read() == [expected]
    assert counter.threads[:3] == [True, False, True]


def test_several_updates_in_a_step_draw_anew_and_the_first_of_them_starts_early():
    def draws(kind):
        counter, stream, drawn = Counter(), Stream(0), []

        def learn(step):
            number = stream.at(step).random()
            counter.update(step)
            return number

        with head_start(learn, 4, kind(counter.session), counter.replay) as update:
            for step, calls in [(4, 2), (8, 2), (12, 2), (16, 3), (20, 1), (24, 1)]:
                drawn += [update(step) for _ in range(calls)]
                counter.play(4)
                if step == 8:
                    counter.session.run(counter.reset)  # Cancels the one that has drawn for 12.
        return drawn

    in_turn = draws(lambda _: None)
    with mock.patch.object(crew, "help_until", wraps=crew.help_until) as finish:
        assert draws(lambda shared: shared) == in_turn
    assert len(set(in_turn)) == 11
    assert finish.call_count == 3  # At steps 8, 16 and 20.


def test_it_draws_from_the_replay_as_that_will_be_and_leaves_it_as_it_is():
    counter, drawn = Counter(), threading.Semaphore(0)

    def draw(_):
        steps, _ = counter.replay.draw(8, np.random.default_rng(0))
        drawn.release()
        return counter.replay.batch(steps).next_state.ravel().tolist()

    counter.play(8)
    counter.replay.set_priorities(np.arange(8), np.linspace(1, 0.999, 8))
    saved = counter.replay.save()["priorities"]
    with head_start(draw, 4, counter.session, counter.replay) as update:
        assert update(8) == [1, 2, 3, 4, 5, 6, 7, 8]
        assert all(drawn.acquire(timeout=60) for _ in range(2))
        assert (counter.replay.save()["priorities"] == saved).all()  # This cancels it.
        assert update(8) == [1, 2, 3, 4, 5, 6, 7, 8]
        assert all(drawn.acquire(timeout=60) for _ in range(2))
        counter.play(4)
        assert update(12) == [9, 10, 11, 12, 5, 6, 7, 8]  # In the order of their slots.


def test_a_network_with_an_effect_of_its_own_acts_and_learns_in_order():
    passes = []
    counter = Counter(lambda x: tf.numpy_function(lambda x: passes.append(x) or x, [x], tf.int32))
    with head_start(counter.update, 4, counter.session, counter.replay) as update:
        assert update(4) == 6
        counter.play(4)
        assert counter.read() == [6]
        assert update(8) == 20
    assert passes == [1, 6, 6]


def test_it_changes_no_op_that_the_session_has_seen():
    counter = Counter()
    before = {op: op.node_def for op in counter.session.graph.get_operations()}
    with head_start(counter.update, 4, counter.session, counter.replay) as update:
        update(4)
    assert counter.session.graph.get_operation_by_name("wait_for_turn")
    assert [op.name for op, definition in before.items() if op.node_def != definition] == []


def test_a_write_within_a_branch_also_waits():
    counter = Counter()
    with (
        counter.session.graph.as_default(),
        mock.patch.object(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False),
    ):
        branch = tf.cond(counter.x > 0, lambda: counter.count.assign_add(1), lambda: -counter.x)
    add = graphs.Call(counter.session, ops=[branch.op])
    with head_start(lambda _: add(), 4, counter.session, counter.replay) as update:
        update(4)
    assert counter.session.run(counter.count) == 1


def test_new_priorities_cancel_an_early_draw():
    counter, drawn = Counter(), threading.Semaphore(0)

    def draw(_):
        steps, _ = counter.replay.draw(1, np.random.default_rng(0))
        drawn.release()
        return steps.tolist()

    counter.play(8)
    with head_start(draw, 0, counter.session, counter.replay) as update:
        assert update(8) == [5]  # The random number is 0.64, and 8 x 0.64 is 5.1.
        assert all(drawn.acquire(timeout=60) for _ in range(2))
        counter.replay.set_priorities(np.array([2]), np.array([1e9]))
        assert update(8) == [2]


def test_an_exception_in_the_loop_leaves_the_weights_and_the_replay_as_they_were():
    counter, drawn = Counter(), threading.Semaphore(0)

    def learn(step):
        steps, _ = counter.replay.draw(8, np.random.default_rng(0))
        drawn.release()
        counter.update(step)
        counter.replay.set_priorities(steps, steps + 10.0)

    counter.play(8)
    with (
        contextlib.suppress(ConnectionError),
        head_start(learn, 4, counter.session, counter.replay) as update,
    ):
        update(8)
        assert all(drawn.acquire(timeout=60) for _ in range(2))
        counter.play(2)
        raise ConnectionError
    assert counter.read() == [10]  # 2 x 1 + 8
    assert counter.replay.save()["priorities"].tolist() == [12, 13, 14, 15, 16, 17, 17, 17]


def test_an_error_comes_when_its_update_is_due():
    counter = Counter()
    with head_start(lambda step: 1 / (8 - step), 4, counter.session, counter.replay) as update:
        assert update(4) == 0.25
        counter.play(4)
        with pytest.raises(ZeroDivisionError):
            update(8)


@pytest.mark.parametrize("preset", [NATURE, RAINBOW], ids=["nature", "rainbow"])
def test_a_run_is_the_same_bit_for_bit_without_it(tmp_path, monkeypatch, preset):
    """The replay wraps, and the target's copies and the checkpoints fall between updates."""
    config = dataclasses.replace(
        preset,
        game="breakout",
        frames=4 * 240,
        warmup_steps=80,
        replay_capacity=150,
        target_update_steps=50,
        checkpoint_every_frames=4 * 171,
        batch_size=4,
        hidden_units=(16,),
        eval_every_frames=0,
    )
    saved, hold_back = [], mock.Mock(wraps=session._waiting_copies)
    monkeypatch.setattr(session, "_waiting_copies", hold_back)
    monkeypatch.setattr(crew, "help_until", finish := mock.Mock(wraps=crew.help_until))
    for threads in "12":
        monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", threads)
        folder = RunFolder(training.train(dataclasses.replace(config, run_dir=tmp_path / threads)))
        files = folder.checkpoints()
        saved.append([archive.read(file, part) for file in files for part in ("agent", "replay")])
    hold_back.assert_called_once()  # For the update, in the second run.
    # Of 40 updates, all start early but the first, and those after 3 copies and a checkpoint.
    assert finish.call_count == 35
    assert len(saved[0]) == 4
    np.testing.assert_equal(*saved)
