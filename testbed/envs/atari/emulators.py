"""Wraps the two Atari emulators in the few calls that a protocol needs.

Neither is ever sticky: ALE's own sticky actions do not survive a save and restore, so `AtariGame`
draws them.
"""

import abc
import functools
import re
from collections.abc import Callable
from typing import Any, Literal, Self

import ale_py
import numpy as np

from testbed import roms
from testbed.envs.atari.roll_over import RollOver
from testbed.support.errors import UserError

NOOP, _RIGHT, _LEFT = 0, 3, 4  # ALE's numbers for them, in every game.
_SETTLING_FRAMES = 60
# A Mersenne Twister's 624 words, as a snapshot spells them. The console's sets a timer at a reset.
_GENERATOR = re.compile(rb"(?:\d+ ){623}\d+")

_FROZEN_FRAMES = 7_200  # Two minutes of play.
_HOLD_FRAMES = 16  # Some games look at the joystick only now and then.


class Emulator(abc.ABC):
    """An emulator of one game: the Arcade Learning Environment, through either Python binding.

    ALE's snapshots leave out part of the video chip's state, so play can diverge after one is
    loaded in mid-game, in Q*bert above all. `save` therefore keeps a snapshot from before the last
    reset, with every action since, and `restore` plays those again.
    """

    actions: list[int]  # The game's minimal set, as ALE numbers them.
    on_frame: Callable[[], None] | None = None  # Called after each `act`.

    def __init__(self, rom: str) -> None:
        self.ale = ale = self._make_ale(rom)
        ale.setInt("random_seed", 1)  # By default, the clock.
        ale.setFloat("repeat_action_probability", 0.0)
        ale.loadROM(str(roms.rom_path(rom)))
        self.actions = [int(getattr(each, "value", each)) for each in ale.getMinimalActionSet()]
        self._rom, self.roll_over = rom, RollOver(rom)
        self._before_reset, self._played, self._has_frozen = b"", bytearray(), False
        self._before_first_reset = b""

    def reset(self) -> None:
        """Starts a game. Call it before the first `act`."""
        self._settle()
        self._start_game(self._take_snapshot())
        self._before_first_reset = self._before_first_reset or self._before_reset

    def rewind(self, random: np.random.Generator) -> None:
        """Starts the first game again, with the console's own generator shuffled by `random`."""

        def shuffled(words: re.Match[bytes]) -> bytes:
            return b" ".join(random.permutation(np.array(words[0].split())))

        snapshot = _GENERATOR.sub(shuffled, self._before_first_reset, count=1)
        self._load_snapshot(snapshot)
        self._start_game(snapshot)

    def position(self) -> bytes | None:
        """Returns all of the console's state that bears on this game, or None if it is unknown."""
        return None

    def act(self, action: int) -> int:
        """Emulates one frame, and returns the points won in it."""
        self._played.append(action)
        before = self._score_in_ram()
        reward = int(self.ale.act(action))
        reward = self.roll_over.correct(reward, self._score_in_ram() - before)
        if self.on_frame:
            self.on_frame()
        return reward

    def note_played(self, actions: bytes) -> None:
        """Records the actions of frames that compiled code emulated, for `save`."""
        self._played += actions

    @abc.abstractmethod
    def screen(self, colour: bool) -> np.ndarray:
        """Returns the screen, as a new [H, W, 3] RGB or [H, W] grey array."""

    def lives(self) -> int:
        return int(self.ale.lives())

    def game_over(self) -> bool:
        return bool(self.ale.game_over())

    def is_frozen(self, screens_count: bool = True) -> bool:
        """Returns whether the game has stopped for good without being over, as Pitfall's can.

        Two copies of the game try every action, in opposite orders. It is frozen if for two minutes
        they show the same screens, and no point, life or game is won or lost. A game that waits for
        its player answers one of the actions, and a pause between levels runs out, so either is
        told apart within moments. This emulator is left as it was.

        Without `screens_count`, the screens may differ. That finds a game which has stopped but
        still moves its player, as Breakout does once it has lasted 65,536 frames.
        """
        self._has_frozen = self._has_frozen or self._ignores_actions(screens_count)
        return self._has_frozen

    def _ignores_actions(self, screens_count: bool) -> bool:
        """Plays two copies of the game, and returns whether nothing happened or set them apart."""
        snapshot, actions, (one, other) = self._take_snapshot(), self.actions, self._copies
        for copy in (one, other):
            copy._load_snapshot(snapshot)
            for action in actions:  # A frozen game's screen saver does answer the joystick, once.
                copy.ale.act(action)
        for frame in range(_FROZEN_FRAMES):
            turn = frame // _HOLD_FRAMES % len(actions)
            for copy, action in ((one, actions[turn]), (other, actions[-1 - turn])):
                if copy.ale.act(action) or copy.game_over() or copy.lives() != self.lives():
                    return False
            if screens_count and not np.array_equal(one.screen(True), other.screen(True)):
                return False
        return True

    def save(self) -> dict[str, bytes]:
        """Returns the snapshot from before this game, and the action of each frame since."""
        return {"before_reset": self._before_reset, "played": bytes(self._played)}

    def restore(self, saved: dict[str, bytes]) -> None:
        """Plays a saved game again, up to the frame at which it was saved."""
        self._settle()
        self._load_snapshot(saved["before_reset"])
        self._start_game(saved["before_reset"])
        for action in saved["played"]:
            self.act(action)

    def _start_game(self, before_reset: bytes) -> None:
        """Resets the game, and begins the record of it with the snapshot that it starts from."""
        self._before_reset, self._played, self._has_frozen = before_reset, bytearray(), False
        self.ale.reset_game()

    @functools.cached_property
    def _copies(self) -> tuple[Self, Self]:
        """Returns two spare emulators of this game, since loading a snapshot here changes play."""
        return type(self)(self._rom), type(self)(self._rom)

    def _score_in_ram(self) -> int:
        """Returns the score of a game where ALE hides a roll-over, and otherwise 0."""
        return self.roll_over.read_score(self.ale.getRAM()) if self.roll_over.is_hidden else 0

    def _settle(self) -> None:
        """Plays past a game's first frames, when a snapshot lacks some of Q*bert's state."""
        for _ in range(_SETTLING_FRAMES - self.ale.getEpisodeFrameNumber()):
            self.ale.act(NOOP)

    @abc.abstractmethod
    def _make_ale(self, rom: str) -> Any:
        """Returns the binding's `ALEInterface`, before the ROM is loaded into it."""

    @abc.abstractmethod
    def _take_snapshot(self) -> bytes: ...

    @abc.abstractmethod
    def _load_snapshot(self, snapshot: bytes) -> None: ...


def make_emulator(name: str, rom: str, action_set: Literal["xitari", "ale"] = "ale") -> Emulator:
    """Returns the emulator "ale-py" or "atari-py", with a game loaded and its actions chosen."""
    emulator = AlePy(rom) if name == "ale-py" else AtariPy(rom)
    if rom == "pong" and action_set == "xitari":
        emulator.actions = [NOOP, _RIGHT, _LEFT]  # Xitari's games/supported/Pong.cpp.
    return emulator


class AlePy(Emulator):
    """The emulator of the package ale-py."""

    def _make_ale(self, rom: str) -> Any:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        return ale_py.ALEInterface()

    def screen(self, colour: bool) -> np.ndarray:
        return np.asarray(self.ale.getScreenRGB() if colour else self.ale.getScreenGrayscale())

    def position(self) -> bytes:
        snapshot = _GENERATOR.sub(b"", self.ale.cloneState().serialize())
        return snapshot[:8] + snapshot[12:]  # Its third int counts the frames of all games.

    def _take_snapshot(self) -> bytes:
        return bytes(self.ale.cloneState(include_rng=True).serialize())

    def _load_snapshot(self, snapshot: bytes) -> None:
        self.ale.restoreState(ale_py.ALEState(snapshot))


# ROMs that came to ALE after atari-py 0.2.9, which ends the process when it is given one.
_NOT_IN_ATARI_PY = {
    *("atlantis2", "backgammon", "basic_math", "blackjack", "casino", "crossbow", "darkchambers"),
    *("earthworld", "entombed", "et", "flag_capture", "hangman", "haunted_house", "klax"),
    *("human_cannonball", "mario_bros", "miniature_golf", "othello", "pacman", "pitfall2"),
    *("space_war", "superman", "surround", "tic_tac_toe_3d", "video_checkers", "video_chess"),
    *("video_cube", "word_zapper"),
}


class AtariPy(Emulator):
    """The emulator of the older package atari-py."""

    def _make_ale(self, rom: str) -> Any:
        if rom in _NOT_IN_ATARI_PY:
            raise UserError(f"atari-py cannot run {rom}. Use --emulator ale-py.")
        try:
            import atari_py
        except ImportError as error:
            raise UserError(
                "--emulator atari-py needs the `legacy` extra. In the checkout, run `make legacy` "
                "or `pip install '.[legacy]'`."
            ) from error
        return atari_py.ALEInterface()

    def screen(self, colour: bool) -> np.ndarray:
        # getScreenRGB gives BGR.
        ale = self.ale
        return np.asarray(ale.getScreenRGB2() if colour else ale.getScreenGrayscale()[..., 0])

    def _take_snapshot(self) -> bytes:
        state = self.ale.cloneSystemState()
        encoded = bytes(self.ale.encodeState(state))
        self.ale.deleteState(state)
        return encoded

    def _load_snapshot(self, snapshot: bytes) -> None:
        decoded = self.ale.decodeState(np.frombuffer(snapshot, np.uint8).copy())
        self.ale.restoreSystemState(decoded)
        self.ale.deleteState(decoded)
