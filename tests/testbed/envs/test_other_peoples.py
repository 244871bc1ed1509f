"""Environments as other people write them: with arguments, several sticks, text, or a plug-in."""

import dataclasses
import json
import sys

import ale_py
import av
import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import testbed
from dqn_nature.config import CONTROL, PRESETS
from testbed import cli, fields, papers, protocols, roms
from testbed.envs.adapter import Adapter
from testbed.envs.environment import Environment
from testbed.envs.gym import loading
from testbed.envs.gym.gym_game import GymGame
from testbed.runs import archive, lineage, stored
from testbed.runs.folder import RunFolder
from testbed.runs.score_settings import affecting_score
from testbed.support import literals
from testbed.support.errors import UserError
from testbed.tools.evaluate import evaluate
from testbed.tools.export.command import export
from testbed.tools.watch.command import watch
from testbed.tools.watch.filming import FilmedGym
from tests.testbed.envs import unusual

NEEDS_SIZE, STICKS, SENTENCE = (
    f"tests.testbed.envs.unusual:{name}" for name in ("NeedsSize", "TwoSticks", "WithSentence")
)
TINY = {"frames": 8, "eval_every_frames": 0, "hidden_units": (), "kernels": "stock"}

PLUGIN = """
import gymnasium

def register():
    gymnasium.register("MinAtar/Tiny-v0", "tiny_plugin:make")

def make():
    return gymnasium.make("CartPole-v1").unwrapped
"""


def resolve(*arguments, presets=PRESETS):
    return cli.parse(presets, arguments)[0].resolved()


def train(folder, **changes):
    return testbed.train(CONTROL, run_dir=folder, **TINY | changes)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "tiny_plugin.py").write_text(PLUGIN)
    (about := tmp_path / "tiny-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: tiny\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[gymnasium.envs]\nMinAtar = tiny_plugin:register\nOther = no_such_module:register\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    loading._register_plugins.cache_clear()
    yield "MinAtar/Tiny-v0"
    for name in [name for name in gymnasium.registry if name.startswith("MinAtar/")]:
        del gymnasium.registry[name]  # The real package's too, if it is installed.
    loading._register_plugins.cache_clear()
    sys.modules.pop("tiny_plugin", None)


def test_a_plugins_id_picks_minatar_unless_an_older_run_has_its_folder(plugin, tmp_path):
    presets = {**PRESETS, "minatar": dataclasses.replace(CONTROL, preset="minatar")}
    assert resolve("--env", plugin, presets=presets).preset == "minatar"
    control = resolve("--env", plugin, "--preset", "control", presets=presets)
    (folder := tmp_path / control.run_dir).mkdir(parents=True)
    for version, preset in ((2, "control"), (3, "minatar")):
        (folder / "config.json").write_text(json.dumps({"format_version": version}))
        assert resolve("--env", plugin, presets=presets).preset == preset


@pytest.mark.filterwarnings("error")
def test_nobody_is_told_to_leave_the_papers_version_of_a_game(plugin, monkeypatch):
    newer = dataclasses.replace(loading.gymnasium_spec(plugin), id="MinAtar/Tiny-v1")
    monkeypatch.setitem(gymnasium.registry, newer.id, newer)
    with pytest.raises(DeprecationWarning, match="out of date"):
        gymnasium.make(plugin)
    assert loading.load(plugin)[0].spec.id == plugin


def test_a_plugins_code_is_known_before_its_environment_is_made(plugin):
    assert [*lineage.present_env_code(fields.replace(CONTROL, env=plugin))] == ["tiny_plugin.py"]


def test_atari_is_not_suggested_for_another_packages_game():
    gymnasium.register_envs(ale_py)
    with pytest.raises(UserError, match=r"'Mini/Breakout-v1'\. If it is another package's"):
        GymGame("Mini/Breakout-v1")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("5", 5), ("-1e-2", -0.01), ("False", False), ("None", None), ("[1,(2,)]", [1, (2,)])],
        *[("8x8", "8x8"), ("a/b=c.xml", "a/b=c.xml"), ("'5'", "5"), ("'no more'", "no more")],
        *[("'false'", "false"), ("os.sep", "os.sep"), (r"'\x1b'", "\x1b"), ("''", "")],
    ],
)
def test_an_argument_means_the_same_as_a_word_and_in_a_dict(text, value):
    words = literals.tidy([f"x={text}"])
    assert repr(literals.parse(words)) == repr({"x": value})
    assert words == literals.tidy({"x": value})
    assert words[0].isprintable()


@pytest.mark.parametrize(
    "given",
    [
        *[["x"], ["x="], ["=5"], ["x=1", "x=2"], ["x=false"], ["x=[1,"], ["x=5 y=6"]],
        *[["x=__import__('os').getcwd()"], {"x": object}, {"x": float("nan")}],
    ],
)
def test_an_argument_that_is_no_literal_is_refused(given):
    with pytest.raises(UserError, match="--env-kwargs"):
        fields.replace(CONTROL, env_kwargs=given)


def test_arguments_reach_the_environment_and_tell_runs_apart():
    flags = "--env FrozenLake-v1 --env-kwargs map_name=8x8 max_episode_steps=1"
    config = resolve(*flags.split())
    assert config.run_dir.endswith("FrozenLake-v1-map_name=8x8-max_episode_steps=1-seed0")
    same = fields.replace(config, env_kwargs={"max_episode_steps": np.int64(1), "map_name": "8x8"})
    assert same == config
    repeated = resolve(*flags.split(), "--env-kwargs", "map_name=4x4")
    assert repeated.env_kwargs == ("map_name=4x4", "max_episode_steps=1")
    assert affecting_score(config) != affecting_score(fields.replace(config, env_kwargs={}))
    with Environment.for_training(config) as environment:
        assert environment.spec.frame_shape == (64,)
        assert environment.step(0).result.cut
    long = [fields.replace(CONTROL, env_kwargs={"x": [n] * 200}).resolved() for n in (1, 2)]
    assert len({config.run_dir for config in long if len(config.run_dir) < 255}) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"--env {NEEDS_SIZE}", "missing .* 'size'.* --env-kwargs NAME=VALUE"),
        (f"--env {NEEDS_SIZE} --env-kwargs sise=5", "unexpected keyword argument 'sise'"),
        ("--env FrozenLake-v1 --env-kwargs map_name=9x9", "cannot be made: KeyError"),
        ("--env-kwargs size=5", "go with --env"),
        (f"--env {SENTENCE}", "has 'task' in .* give --observation-keys hand view$"),
        (f"--env {SENTENCE} --observation-keys veiw", "Its parts are hand, task, view"),
        ("--env ALE/Breakout-ram-v5", "--game breakout --observations ram"),
        ("--env CartPole-v1 --observations ram", "for an Atari --game"),
    ],
)
def test_mistakes_name_the_way_out(arguments, message):
    with pytest.raises(UserError, match=message):
        resolve(*arguments.split())


def test_a_fault_inside_the_users_constructor_keeps_its_traceback():
    with pytest.raises(TypeError, match="cannot be interpreted as an integer"):
        GymGame(NEEDS_SIZE, env_kwargs=["size=None"])


def test_a_stored_run_keeps_its_arguments_and_its_text_must_be_trusted(tmp_path):
    run = train(tmp_path, env="FrozenLake-v1", env_kwargs={"desc": ["SFG"]})
    for env in (None, "FrozenLake-v1"):
        with pytest.raises(UserError, match=r"desc=\['SFG'\].* may run code or open files"):
            stored.load(run, env=env)
    with testbed.load(run, env="FrozenLake-v1 desc=['SFG']") as agent:
        assert agent.state.shape == (3, 1)
    numbers = fields.replace(CONTROL, env="FrozenLake-v1", env_kwargs={"is_slippery": False})
    assert numbers.env_to_trust is None


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.MultiBinary(2), [[0, 0], [0, 1], [1, 0], [1, 1]]),
        (spaces.MultiDiscrete([1, 3], np.int16, start=[7, -1]), [[7, -1], [7, 0], [7, 1]]),
        (spaces.MultiDiscrete([[2], [1]]), [[[0], [0]], [[1], [0]]]),
    ],
)
def test_each_combination_of_an_actions_parts_is_an_action(monkeypatch, space, expected):
    monkeypatch.setattr(unusual.TwoSticks, "action_space", space)
    game = GymGame(STICKS)
    actions = [game.into_space(number) for number in range(game.spec.num_actions)]
    assert [action.tolist() for action in actions] == expected
    assert all(space.contains(action) and action.dtype == space.dtype for action in actions)


def test_too_many_combinations_are_refused(monkeypatch):
    monkeypatch.setattr(unusual.TwoSticks, "action_space", spaces.MultiBinary(10))
    assert GymGame(STICKS).spec.num_actions == 1024
    monkeypatch.setattr(unusual.TwoSticks, "action_space", spaces.MultiBinary(64))
    with pytest.raises(UserError, match="more than 1,024 ways"):
        GymGame(STICKS)


def test_every_route_gives_both_sticks(tmp_path):
    run, table = train(tmp_path / "run", env=STICKS), [[x, y] for x in (-1, 0, 1) for y in (0, 1)]
    export(run, tmp_path / "model", format="saved-model", env=STICKS)
    states = np.float32([[[1], [-1]], [[-1], [1]], [[0], [0]]])
    model = tf.saved_model.load(str(tmp_path / "model"))
    saved = model.signatures["serving_default"](states=tf.constant(states))
    with testbed.load(run, env=STICKS) as agent:
        predicted, acted = agent.predict(states), [agent.act(x[:, 0]) for x in states]
        names = FilmedGym(agent.config, agent.config.protocol).action_names
    best = [table[number] for number in predicted["q_values"].argmax(axis=1)]
    for actions in (predicted["actions"], saved["actions"].numpy(), np.array(acted)):
        assert (actions.tolist(), actions.dtype) == (best, np.int16)
    assert predicted["action_set"].tolist() == saved["action_set"].numpy().tolist() == table
    assert names == [f"{x} {y}" for x, y in table]


def test_a_rendering_from_0_to_1_is_not_filmed_black():
    game = FilmedGym(fields.replace(CONTROL, env=STICKS), protocols.CONTROL)
    game.step(0, None)
    assert game.pictures[0][0, 0].tolist() == [255, 51, 0]


@pytest.mark.parametrize(
    ("keys", "grid_shape", "state"),
    [(["view", "hand"], None, [0, 1, 1, 0, 0, 1]), (["view"], (2, 2), [1, 0, 0, 1])],
)
def test_only_the_chosen_parts_of_a_dict_are_seen(keys, grid_shape, state):
    config = resolve("--env", SENTENCE, "--observation-keys", *keys)
    with Environment.for_training(config) as environment:
        assert environment.spec.grid_shape == grid_shape
        assert environment.state.ravel().tolist() == state
    whole, adapter = unusual.WithSentence().reset()[0], Adapter(config)
    assert adapter.see(whole).ravel().tolist() == state
    assert adapter.network_states([whole]).ravel().tolist() == state


@pytest.mark.parametrize("name", ["ALE/Breakout-ram-v5", "Breakout-ramNoFrameskip-v4"])
def test_a_ram_id_never_stands_for_the_screen(name):
    config, screen = resolve("--game", name), resolve("--game", "breakout")
    assert config == resolve("--game", "breakout", "--observations", "ram")
    assert config.run_dir == "runs/dqn_nature-nature-breakout-ram-seed0"
    assert affecting_score(config).items() - affecting_score(screen).items() == {
        ("observations", "ram")
    }
    with pytest.raises(UserError, match="--observations ram"):
        roms.rom_id(name)
    with pytest.raises(UserError, match="trained on breakout, not on"):
        stored.load("trained:breakout", game=name)


def test_the_ram_is_that_of_the_same_game_as_on_the_screen():
    ram, screen = (
        fields.replace(PRESETS["nature"], game="breakout", kernels="stock", observations=seen)
        for seen in ("ram", "auto")
    )
    one, other = Environment.for_training(ram), Environment.for_training(screen)
    played = [[game.step(n % 4) for n in range(60)] for game in (one, other)]
    assert [step[4:] for step in played[0]] == [step[4:] for step in played[1]]
    assert any(step.terminal for step in played[0])  # A lost life, with its no-ops.
    memory = other.game._emulator.ale.getRAM()
    np.testing.assert_allclose(one.state[:, 0], memory / 255, rtol=1e-6)
    np.testing.assert_array_equal(Adapter(ram).see(memory), one.state)
    with pytest.raises(UserError, match='obs_type="ram"'):
        Adapter(ram).see(np.zeros((210, 160, 3), np.uint8))


@pytest.mark.parametrize(
    ("package", "settings"),
    [
        ("dqn_nature", {"warmup_steps": 20, "replay_capacity": 100, "held_out_states": 1}),
        pytest.param(
            "rainbow", {"warmup_steps": 20, "replay_capacity": 100}, marks=pytest.mark.slow
        ),
    ],
)
def test_a_run_on_ram_resumes_bit_for_bit(tmp_path, package, settings):
    preset = next(iter(papers.named(package).presets.values()))
    config = fields.replace(preset, game="ALE/Breakout-ram-v5", **TINY | settings | {"frames": 240})
    testbed.train(config, run_dir=tmp_path / "paused", stop_at_frames=132)
    runs = [testbed.train(config, run_dir=tmp_path / name) for name in ("paused", "whole")]
    paused, whole = (archive.read(RunFolder(run).checkpoints()[-1])["agent"] for run in runs)
    np.testing.assert_equal(paused, whole)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "frames"), [("dqn_nature", 3_000), ("rainbow", 3_000), ("a3c", 10_000)]
)
def test_every_paper_learns_two_sticks(tmp_path, package, frames):
    config = resolve("--env", STICKS, presets=papers.named(package).presets)
    run = testbed.train(config, run_dir=tmp_path, stop_at_frames=frames)
    assert evaluate(run, env=STICKS)["mean"] >= 0.95


@pytest.mark.slow
def test_the_real_minatar_trains_and_is_filmed(tmp_path):
    config = resolve("--env", "MinAtar/Breakout-v1", "--env-kwargs", "sticky_action_prob=0")
    assert config.preset == "minatar"
    run = testbed.train(config, run_dir=tmp_path / "run", stop_at_frames=200)
    watch(run, video=tmp_path / "film.mp4", max_seconds=0.2)
    with av.open(tmp_path / "film.mp4") as film:
        assert next(film.decode(video=0)).to_ndarray(format="rgb24").max() > 100


@pytest.mark.slow
def test_the_real_minigrid_is_learnt_without_its_mission(tmp_path):
    env = "minigrid:MiniGrid-Empty-5x5-v0"
    with pytest.raises(UserError, match=r"'mission' .* --observation-keys direction image$"):
        resolve("--env", env)
    config = resolve("--env", env, "--observation-keys", "direction", "image")
    run = testbed.train(config, run_dir=tmp_path, frames=10_000)
    assert evaluate(run, env=env)["mean"] >= 0.9
