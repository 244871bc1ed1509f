import concurrent.futures
import dataclasses
import json
import re
import shutil
import signal
from pathlib import Path

import ale_py
import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import testbed
from a3c.config import CONTROL as A3C_CONTROL
from dqn_nature.config import CONTROL, Config
from testbed import fields, trials
from testbed.runs import archive, config_json, stored
from testbed.runs.folder import RunFolder
from tests.helpers import ROOT, rows

TINY = {"frames": 120, "eval_every_frames": 60, "warmup_steps": 20, "eval_episodes": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return testbed.train(CONTROL, run_dir=tmp_path_factory.mktemp("run"), hidden_units=(), **TINY)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_documented_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S))
    exec(code.replace("frames=20_000", "frames=8, eval_every_frames=8, max_episode_steps=4"), {})
    assert "[[" in capsys.readouterr().out


def test_two_threads_train_at_once_and_leave_the_process_as_it_was(tmp_path, run):
    def global_state():
        handlers = [signal.getsignal(number) for number in signal.valid_signals()]
        return handlers, tf.executing_eagerly(), tf.get_default_graph().get_operations()

    def train(name):
        return testbed.train(CONTROL, run_dir=tmp_path / name, hidden_units=(), **TINY)

    before = global_state()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        other = pool.submit(train, "a")
        folders = [train("b"), other.result()]
    assert global_state() == before
    for folder in folders:
        assert rows(folder / "evaluations.csv") == rows(run / "evaluations.csv")


def test_ctrl_c_saves_the_run_and_then_interrupts_the_caller(tmp_path, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    play = trials.play
    monkeypatch.setattr(trials, "play", lambda *x: signal.raise_signal(signal.SIGINT) or play(*x))
    with pytest.raises(KeyboardInterrupt):
        testbed.train(CONTROL, run_dir=tmp_path, hidden_units=(), **TINY)
    assert RunFolder(tmp_path).saved_steps() == 60


def test_settings_may_be_numpy_numbers_lists_and_whole_floats():
    given = {"seed": np.int64(1), "frames": 1e6, "eval_epsilon": np.float32(0.5)}
    config = fields.replace(CONTROL, hidden_units=[8, np.int32(4)], **given)
    found = config.seed, config.frames, config.protocol.eval_epsilon, config.hidden_units
    assert repr(found) == "(1, 1000000, 0.5, (8, 4))"
    with pytest.raises(testbed.UserError, match="--frames must be a valid integer"):
        fields.replace(CONTROL, frames=2.5)


def test_a_setting_that_the_package_has_lost_is_named(tmp_path):
    record = config_json.record(CONTROL)
    record["config"]["bonus"] = 1
    with pytest.raises(testbed.UserError, match="'bonus', which the Config of dqn_nature lacks"):
        config_json.decode(json.dumps(record).encode(), tmp_path)


def test_a_linear_agent_predicts_and_acts_by_its_weights(run):
    weights = archive.read(RunFolder(run).best_file)["agent"]
    observations = np.float32([[0.1, -2, 0.05, 3], [0, 1, -0.1, -3]])
    q = observations @ weights["online/output/weights"] + weights["online/output/bias"]
    with testbed.load(run) as agent:
        np.testing.assert_allclose(agent.predict(observations)["q_values"], q, rtol=1e-5)
        assert [agent.act(x) for x in observations] == q.argmax(axis=1).tolist()
        np.testing.assert_allclose(agent.predict()["q_values"], q[1:], rtol=1e-5)
        with pytest.raises(testbed.UserError, match=r"states of the shape \(4, 1\)"):
            agent.predict(np.zeros((2, 5)))


def test_curves_are_the_files_numbers(run):
    episodes, evaluations = testbed.curves(run)
    assert episodes["score"].tolist() == [float(x["score"]) for x in rows(run / "episodes.csv")]
    assert evaluations["frames"].tolist() == [60, 120]


def test_a_mistake_raises(tmp_path):
    with pytest.raises(testbed.UserError, match=r"no setting 'gama'\. Did you mean gamma"):
        testbed.train(CONTROL, gama=0.5)
    with pytest.raises(testbed.UserError, match="not a run's folder"):
        testbed.curves(tmp_path)
    with pytest.raises(testbed.UserError, match=r"Pass PRESETS\['double'\]"):
        testbed.train(CONTROL, preset="double")
    with pytest.raises(testbed.UserError, match=r"protocols\.DOPAMINE"):
        testbed.train(CONTROL, protocol="dopamine")
    for option in ("weights", "protocol", "kernels"):
        with pytest.raises(testbed.UserError, match=f"{option} must be .*, not 'Best'"):
            testbed.load("trained:pong", **{option: "Best"})


def test_a_config_that_no_package_defines_is_refused_before_it_trains(tmp_path):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Mine(Config):
        extra: int = 1

    with pytest.raises(testbed.UserError, match="could not be read back"):
        testbed.train(Mine(run_dir=tmp_path / "run"))
    assert not list(tmp_path.iterdir())


def test_an_lstm_reports_what_it_acted_on_in_the_environments_rewards(tmp_path):
    settings = {"frames": 5, "workers": 1, "lstm_units": 3, "eval_every_frames": 0}
    run = testbed.train(A3C_CONTROL, run_dir=tmp_path, **settings)
    weights = archive.read(RunFolder(run).checkpoints()[-1])["agent"]
    observations, values = np.float32([[0.1, -2, 0.05, 3], [0, 1, -0.1, -3]]), []
    with testbed.load(run, weights="latest") as agent:
        whole_game = agent.predict(observations)
        for observation in observations:
            agent.act(observation)
            values.extend(agent.predict()["values"])
    scaled = whole_game["features"] @ weights["global/value/weights"] + weights["global/value/bias"]
    np.testing.assert_allclose(values, scaled[:, 0] / 0.02, rtol=1e-4)


@pytest.mark.parametrize("name", ["pong", "breakout", "dqn-pong", "dqn-breakout"])
def test_a_shipped_agent_would_notice_a_changed_network(name):
    assert stored.load(f"trained:{name}").probe["outputs"]


def test_a_network_with_fewer_layers_does_not_start_from_stored_weights(tmp_path):
    deep = testbed.train(CONTROL, run_dir=tmp_path / "deep", hidden_units=(4, 4), **TINY)
    with pytest.raises(testbed.UserError, match="no place for the stored 'online/dense2/"):
        testbed.train(CONTROL, run_dir=tmp_path / "new", hidden_units=(4,), init_from=deep, **TINY)


def test_the_shipped_agent_wins_rallies_in_gymnasiums_pong():
    gymnasium.register_envs(ale_py)
    env = gymnasium.make("ALE/Pong-v5", frameskip=1, repeat_action_probability=0)
    screens, score = [env.reset(seed=0)[0]], 0
    with testbed.load("trained:pong") as agent:
        for _ in range(500):
            action = agent.act(screens[-2:])
            screens, rewards, *_ = zip(*(env.step(action) for _ in range(4)), strict=True)
            score += sum(rewards)
    assert score > 0  # Random play loses about ten points in this time.


def test_a_new_run_starts_from_stored_weights_in_both_networks(tmp_path, run):
    source = Path(shutil.copy(RunFolder(run).best_file, tmp_path))
    settings = TINY | {
        "hidden_units": (),
        "seed": 1,
        "init_from": source,
        "run_dir": tmp_path / "a",
    }
    new = RunFolder(testbed.train(CONTROL, stop_at_frames=10, **settings))
    old, first = archive.read(RunFolder(run).best_file)["agent"], new.checkpoints()[-1]
    for name, values in old.items():
        for network in ("online", "target"):
            saved = archive.read(first)["agent"][name.replace("online", network)]
            np.testing.assert_array_equal(saved, values)

    source.unlink()
    assert (
        RunFolder(testbed.train(CONTROL, **settings)).saved_steps() == 120
    )  # It needs it no more.
    with pytest.raises(testbed.UserError, match="another game or network"):
        testbed.train(CONTROL, init_from=run, run_dir=tmp_path / "c")


def test_predict_takes_and_gives_the_environments_own_numbers(tmp_path):
    env = "tests.testbed.envs.unusual:Wide"
    run = testbed.train(CONTROL, env=env, run_dir=tmp_path, hidden_units=(), **TINY)
    weights = archive.read(RunFolder(run).best_file)["agent"]
    observations = np.float32([[1000, 0.5], [1, -1], [0, 1]])
    scaled = np.float32([[1, 0.5], [1 / (1 + np.log(1000)), -1], [0, 1]])
    q = scaled @ weights["online/output/weights"] + weights["online/output/bias"]
    with testbed.load(run, env=env) as agent:
        for batch in (observations, observations[..., None], observations.tolist()):
            predicted = agent.predict(batch)
            np.testing.assert_allclose(predicted["q_values"], q, rtol=1e-5)
            assert predicted["actions"].tolist() == (q.argmax(axis=1) - 1).tolist()
        assert predicted["action_set"].tolist() == [-1, 0, 1]
        assert agent.act(observations[0]) == q[0].argmax() - 1
        assert agent.state.tolist() == [[1000], [0.5]]
        for predicted in (agent.predict(), agent.predict([agent.state])):
            np.testing.assert_allclose(predicted["q_values"], q[:1], rtol=1e-5)


def test_predict_takes_observations_that_must_be_flattened(tmp_path):
    run = testbed.train(CONTROL, env="Blackjack-v1", run_dir=tmp_path, hidden_units=(), **TINY)
    one_hot = np.zeros((1, 32 + 11 + 2))
    one_hot[0, [14, 32 + 3, 32 + 11 + 1]] = 1
    with testbed.load(run) as agent:
        np.testing.assert_equal(agent.predict([(14, 3, 1)]), agent.predict(one_hot))


def test_pongs_three_actions_are_numbered_as_gymnasium_numbers_its_six():
    states = np.random.default_rng(0).integers(256, size=(8, 84, 84, 4), dtype=np.uint8)
    with testbed.load("trained:dqn-pong") as agent:
        predicted = agent.predict(states)
    gymnasium.register_envs(ale_py)
    meanings = np.array(gymnasium.make("ALE/Pong-v5").unwrapped.get_action_meanings())
    names = np.array(["NOOP", "RIGHT", "LEFT"])
    assert (meanings[predicted["action_set"]] == names).all()
    assert (meanings[predicted["actions"]] == names[predicted["q_values"].argmax(axis=1)]).all()
