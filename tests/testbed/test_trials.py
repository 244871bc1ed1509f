import dataclasses
import itertools
import random
import shutil
import threading
import types

import pytest

import testbed
from dqn_nature.config import Config
from testbed import fields, papers, trials
from testbed.envs.environment import Environment, GameResult
from testbed.envs.game import Spec
from testbed.protocols import DOPAMINE, NATURE
from testbed.runs import progress
from testbed.runs.folder import RunFolder
from testbed.support.randomness import Stream
from testbed.trials import Scoreboard, Trial
from tests import papers as tiny
from tests.helpers import EMULATORS, ROOT

CATCH = Config(env="testbed.envs.catch:Catch")  # Each game lasts 4 steps.


class Constant:
    def __init__(self, action):
        self.action, self.epsilons = action, []

    def start_game(self):
        pass

    def act(self, state, epsilon, random):
        self.epsilons.append(epsilon)
        return self.action


def test_the_papers_trials():
    assert Trial.periodic(NATURE) == Trial(0, 125_000, 0, finish_last_episode=False)
    assert Trial.periodic(DOPAMINE) == Trial.reported(DOPAMINE) == Trial(0, 125_000, 27_000, True)
    assert str(Trial.reported(NATURE)) == "30 games; games cut at 4500 steps"


@pytest.mark.parametrize(
    ("trial", "games", "steps"),
    [
        (Trial(0, 14, 0, False), 3, 14),
        (Trial(0, 14, 0, True), 4, 16),
        (Trial(2, 14, 0, False), 2, 8),
    ],
)
def test_length(trial, games, steps):
    policy = Constant(1)
    assert len(trials.play(policy, CATCH, trial, "test")) == games
    assert policy.epsilons == [0.05] * steps


def test_whole_games_are_played_through_lost_lives():
    # Always firing loses one of Breakout's five lives about every 25 steps.
    (result,) = trials.play(Constant(1), Config(game="breakout"), Trial(1, 1, 4500, True), "test")
    assert result.length_steps > 100
    assert not result.cut


def test_a_policy_that_never_serves_is_cut():
    (result,) = trials.play(Constant(0), Config(game="breakout"), Trial(1, 1, 200, True), "test")
    assert result == (0, 200, True)


@pytest.mark.parametrize("finish", [False, True])
def test_games_played_in_any_order_count_as_they_would_one_after_another(finish):
    def player(board, lengths):
        for number in board.game_numbers():
            for steps in itertools.takewhile(
                lambda steps, number=number: board.goes_on(number, steps), range(lengths[number])
            ):
                if steps + 1 == lengths[number]:
                    board.add(number, GameResult(number, steps + 1, False))
                yield True

    chance = random.Random(0)
    for _ in range(300):
        lengths, budget = chance.choices([1, 2, 3, 5, 40], k=80), chance.randint(1, 60)
        ends = list(itertools.accumulate(lengths))
        # The games that begin within the budget or, if the last is dropped, that end within it.
        count = 1 + sum(end < budget for end in ends) if finish else sum(x <= budget for x in ends)
        announced = []
        board = Scoreboard(Trial(0, budget, 0, finish), announced.append)
        players = [player(board, lengths) for _ in range(chance.randint(1, 5))]
        while players:
            if not next(each := chance.choice(players), False):
                players.remove(each)
        assert board.results == announced == [(n, lengths[n], False) for n in range(count)]


def test_a_game_is_given_up_once_those_before_it_leave_it_no_room():
    board = Scoreboard(Trial(0, 10, 0, finish_last_episode=False))
    assert list(itertools.islice(board.game_numbers(), 2)) == [0, 1]
    assert board.goes_on(0, 5)
    assert board.goes_on(1, 4)
    assert board.goes_on(0, 6)
    assert not board.goes_on(1, 4)
    assert list(board.game_numbers()) == []


@pytest.mark.parametrize("emulator", EMULATORS)
@pytest.mark.parametrize("game", ["solaris", pytest.param("yars_revenge", marks=pytest.mark.slow)])
def test_a_game_depends_on_its_own_draws_and_not_on_the_game_before(emulator, game):
    # Solaris starts from the timer that a reset draws, and Yars from the RAM that it keeps.
    config = fields.replace(Config(game=game, emulator=emulator), max_noops=0)
    environment = trials.open_environment(config, Trial(1, 1, 0, True), "test")

    def screens(number):
        environment.start_separate_game(Stream(0, number))
        return b"".join(environment.step(step // 2 % 18).frame.tobytes() for step in range(60))

    forwards = [screens(number) for number in range(3)]
    assert forwards == [screens(number) for number in (2, 1, 0)][::-1]
    assert len(set(forwards)) > 1


def note_steps(monkeypatch):
    """Returns a list that gains each step's thread, and its action and state as one value."""
    steps, step = [], Environment.step

    def noted(environment, action):
        steps.append((threading.current_thread(), (action, hash(environment.state.tobytes()))))
        return step(environment, action)

    monkeypatch.setattr(Environment, "step", noted)
    return steps


@pytest.mark.parametrize("package", papers.OURS)
def test_each_paper_plays_the_same_games_on_one_core_and_on_several(monkeypatch, package):
    config, trial = tiny.config(package, "unused"), Trial(3, 1, 40, True)
    steps, played = note_steps(monkeypatch), {}
    with papers.of(config).agent(config, Spec(4)) as agent:
        for cores in (1, 2):
            monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", str(cores))
            results = trials.play(agent, config, trial, "test")
            threads, moves = zip(*steps, strict=True)
            assert (threading.main_thread() in threads) == (cores == 1)
            played[cores] = results, sorted(moves)
            steps.clear()
    assert played[1] == played[2]


@pytest.mark.parametrize("config", [Config(game="breakout"), CATCH])
def test_a_users_own_code_stays_on_the_calling_thread(monkeypatch, config):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "4")
    steps = note_steps(monkeypatch)
    trials.play(Constant(0), config, Trial(3, 1, 4, True), "test")
    assert [thread for thread, _ in steps] == [threading.main_thread()] * 12


@pytest.mark.parametrize(
    ("flags", "games_played"),
    [
        ("", 2),
        ("--eval-noise", 6),
        pytest.param("--eval-epsilon 0.001", 6, marks=pytest.mark.slow),
        pytest.param("--sticky-probability 0.25", 6, marks=pytest.mark.slow),
    ],
)
def test_a_game_that_must_repeat_another_is_not_played(monkeypatch, flags, games_played):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "1")
    greedy = "" if flags == "--eval-noise" else "--no-eval-noise"
    config = tiny.config("rainbow", "unused", "--max-noops", 2, *f"{greedy} {flags}".split())
    trial, steps = Trial(6, 1, 30, True), note_steps(monkeypatch)
    with papers.of(config).agent(config, Spec(4)) as agent:
        results = trials.play(agent, config, trial, "test")
        assert len(steps) == 30 * games_played  # One no-op or two make two starts.
        foreign = types.SimpleNamespace(act=lambda *x: agent.act(*x), start_game=lambda: None)
        assert trials.play(foreign, config, trial, "test") == results
        assert len(steps) == 30 * (games_played + 6)


def test_chained_games_draw_by_the_count_of_all_their_steps():
    class Drawing(Constant):
        def act(self, state, epsilon, random):
            return super().act(state, random.random(), random)

    policy = Drawing(1)
    assert len(trials.play_chained(policy, CATCH, Trial(0, 10, 0, False), "test", lambda: 0)) == 2
    assert policy.epsilons == [Stream(0, "test", "acting").at(n).random() for n in range(10)]


def test_an_older_run_keeps_its_chained_games_through_every_resume(tmp_path, monkeypatch):
    run = shutil.copytree(ROOT / "tests/stored_runs/format-3/dqn_nature", tmp_path / "run")
    config, purposes = RunFolder(run).read_config(), []
    monkeypatch.setattr(trials, "play_chained", lambda *x: purposes.append(x[3]) or [])
    for frames in (600, 800):
        testbed.train(config, run_dir=run, stop_at_frames=frames, eval_every_frames=200)
    assert purposes[-2:] == ["evaluation 150", "evaluation 200"]


def test_held_out_states_follow_from_the_seed():
    first, again, other = (
        trials.held_out_states(dataclasses.replace(CATCH, seed=seed), 10) for seed in (0, 0, 1)
    )
    assert first.shape == (10, 84, 84, 4)
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(("goal", "shown"), [(100, "/100"), (0, "")])
def test_a_long_evaluation_counts_its_games_every_half_minute(monkeypatch, capsys, goal, shown):
    seconds = iter([0, 20, 40, 60, 80])
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: next(seconds)))
    tally = progress.GameTally(goal)
    for score, cut in [(1, False), (4, True), (0, True), (9, False)]:
        tally.add(GameResult(score, 10, cut))
    assert capsys.readouterr().err.splitlines() == [
        f"2{shown} games  score 2.5  1 cut by a time limit",
        f"4{shown} games  score 3.5  2 cut by a time limit",
    ]
