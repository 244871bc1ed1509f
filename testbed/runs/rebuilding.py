"""Takes the frames out of a checkpoint's replay memory, and makes them again from its actions."""

import collections
import contextlib
import hashlib
import itertools
import typing
from collections.abc import Iterator, Sequence

import lz4.block

from testbed.config import RunConfig
from testbed.envs.action_log import EXTRA_STEPS, ActionLog, Opening
from testbed.envs.atari.atari_game import AtariGame
from testbed.envs.environment import Environment
from testbed.protocols import FRAMES_PER_STEP
from testbed.replay.frames import CompressedFrames, PlainFrames, make_frames
from testbed.runs.archive import Tree
from testbed.runs.progress import StepBar
from testbed.support import machine, threads
from testbed.support.errors import UserError

MAX_OPENINGS = 64
MAX_EARLIER_STEPS = 10_000_000  # Of the oldest game, before the memory's oldest step.
_SAMPLE_STEPS = 100  # Of each piece.
_OTHER_FRAMES = "the logged actions give other frames than the replay memory had"


class CannotRebuild(UserError):
    """Raised when actions cannot stand for a replay memory's frames. Its text is the reason."""


class _Piece(typing.NamedTuple):
    """The steps whose frames one thread makes, and the opening that it plays from."""

    opening: Opening
    steps: range


def without_frames(checkpoint: Tree, config: RunConfig, check_all: bool) -> Tree:
    """Returns the checkpoint with digests in place of its replay's frames.

    It first plays the actions again and compares: those of a sample of steps, or of all.
    """
    games = _LoggedGames(checkpoint, config)
    stored = make_frames(config.replay_steps, games.spec, tuned=False)
    try:
        if checkpoint["replay"]["frames"].keys() != stored.save(0).keys():
            raise CannotRebuild("its replay memory stores frames in a way of its own")
        stored.restore(checkpoint["replay"]["frames"], games.steps)
        digests = [games.digest(stored, piece.steps) for piece in games.pieces]
    except (LookupError, TypeError, AttributeError, ValueError, lz4.block.LZ4BlockError) as error:
        raise CannotRebuild(_OTHER_FRAMES) from error
    if check_all:
        games.play(games.pieces, digests, "Checking")
    else:
        samples = [
            _Piece(opening, steps[: max(games.oldest_step - steps.start, 0) + _SAMPLE_STEPS])
            for opening, steps in games.pieces
        ]
        games.play(samples, [games.digest(stored, piece.steps) for piece in samples], "Checking")
    return checkpoint | {"replay": checkpoint["replay"] | {"frames": {"digests": digests}}}


def with_frames(checkpoint: Tree, config: RunConfig) -> Tree:
    """Returns the checkpoint that `without_frames` was given, by playing its actions again."""
    games = _LoggedGames(checkpoint, config)
    played = games.play(games.pieces, checkpoint["replay"]["frames"]["digests"], "Rebuilding")
    ring = make_frames(config.replay_steps, games.spec, tuned=False)
    ring.restore(played.save(games.steps), games.steps)
    frames = ring.save(games.steps - games.oldest_step)
    return checkpoint | {"replay": checkpoint["replay"] | {"frames": frames}}


class _LoggedGames:
    """The games behind a checkpoint's replay memory, in pieces that can be played side by side."""

    def __init__(self, checkpoint: Tree, config: RunConfig) -> None:
        if config.env is not None:
            raise CannotRebuild("an --env environment cannot be played again")
        if not (config.replay_steps and checkpoint.keys() >= {"environment", "replay"}):
            raise CannotRebuild("its loop does not save one `environment` and one `replay`")
        self._config, self._log = config, ActionLog(config.replay_steps)
        self._log.restore(checkpoint["environment"].get("action_log"))
        self.steps: int = checkpoint["environment"].get("steps", 0)
        self.oldest_step = max(self.steps - config.replay_steps, 0)
        # A frame is compressed against a key frame, so each piece begins with one.
        self._first_step = first = _next_key(max(self.oldest_step - EXTRA_STEPS, 0))
        self._check(checkpoint["replay"])
        openings = self._log.openings
        starts = [min(max(_next_key(each.step), first), self.steps) for each in openings]
        ranges = itertools.starmap(range, itertools.pairwise([*starts, self.steps]))
        self.pieces = [piece for piece in map(_Piece, openings, ranges) if piece.steps]
        with Environment.for_training(config) as environment:
            self.spec = environment.spec
            # Only compiled code plays without the GIL.
            self._threads = (
                machine.cores() if typing.cast(AtariGame, environment.game).console else 1
            )

    def digest(self, ring: CompressedFrames | PlainFrames, steps: range) -> bytes:
        """Returns a hash of the frames of those of these steps that the memory holds."""
        digest = hashlib.sha256()
        for step in range(max(steps.start, self.oldest_step), steps.stop):
            digest.update(ring.frame(step).data)
        return digest.digest()

    def play(
        self, pieces: Sequence[_Piece], digests: Sequence[bytes], verb: str
    ) -> CompressedFrames | PlainFrames:
        """Plays the pieces on all cores, and returns their frames, which must have the digests."""
        ring = make_frames(self.steps - self._first_step, self.spec, tuned=False)
        waiting = collections.deque(zip(pieces, digests, strict=True))
        played_steps = [0] * min(self._threads, len(pieces))
        actions, logged_from = self._log.actions, self._log.openings[0].step

        def take_pieces(thread: int) -> Iterator[None]:
            while True:
                try:
                    (opening, steps), digest = waiting.popleft()
                except IndexError:
                    return
                # A new console each time, as in a resume, so that no piece depends on another.
                with Environment.for_training(self._config) as environment:
                    environment.start_again(opening)
                    for step in range(opening.step, steps.stop):
                        frame = environment.step(actions[step - logged_from]).frame
                        if step in steps:
                            ring.put(step, frame)
                        played_steps[thread] += 1
                        yield
                if self.digest(ring, steps) != digest:
                    raise CannotRebuild(_OTHER_FRAMES)

        total = sum(steps.stop - opening.step for opening, steps in pieces)
        bar = StepBar(f"{verb} the replay memory", total)
        with contextlib.closing(bar), threads.without_nested_pools():
            jobs = [take_pieces(thread) for thread in range(len(played_steps))]
            threads.side_by_side(jobs, lambda: bar.update(sum(played_steps)))
        return ring

    def _check(self, replay: Tree) -> None:
        """Refuses a log that does not cover the memory's steps, or would take too long to play."""
        openings, protocol = self._log.openings, self._config.protocol
        if not openings or openings[0].step > self._first_step:
            raise CannotRebuild("its oldest steps were played before runs logged their actions")
        is_in_step = replay.get("steps") == self.steps == openings[0].step + len(self._log.actions)
        if not is_in_step or len(replay.get("records", ())) != self.steps - self.oldest_step:
            raise CannotRebuild("its replay memory does not hold just the latest steps played")
        steps = [opening.step for opening in openings]
        if (
            len(openings) > MAX_OPENINGS
            or steps != sorted(steps)
            or self.oldest_step - steps[0] > MAX_EARLIER_STEPS
            or max(x.noop_frames for x in openings) > protocol.max_noops * FRAMES_PER_STEP
        ):
            raise CannotRebuild("its games are beyond the limits in docs/runs.md")


def _next_key(step: int) -> int:
    """Returns the first step from this one on whose frame is a key frame."""
    return step + -step % CompressedFrames.STEPS_PER_KEY
