"""Defines games that keep a picture of every frame that a step plays."""

import colorsys

import ale_py
import cv2
import numpy as np

from testbed.config import RunConfig
from testbed.envs.atari.atari_game import AtariGame
from testbed.envs.atari.emulators import make_emulator
from testbed.envs.game import Action, Outcome
from testbed.envs.gym.gym_game import GymGame
from testbed.envs.gym.observations import Pictures
from testbed.protocols import Protocol
from testbed.support.errors import UserError


class FilmedAtari(AtariGame):
    """An Atari game that keeps a colour picture of each frame of its last step."""

    pictures_per_second = 60

    def __init__(self, config: RunConfig, protocol: Protocol) -> None:
        emulator = make_emulator(config.emulator, str(config.game), protocol.action_set)
        super().__init__(emulator, protocol)
        self.pictures: list[np.ndarray] = []  # [H, W, 3] each, of the last step.
        self.action_names = [ale_py.Action(number).name for number in self._emulator.actions]

    def step(self, action: Action, random: np.random.Generator) -> Outcome:
        self.pictures = []
        self._emulator.on_frame = self._take_picture
        outcome = super().step(action, random)
        self._emulator.on_frame = None
        return outcome

    def _take_picture(self) -> None:
        # A television shows the console's pixels about twice as wide as they are high.
        screen = self._emulator.screen(colour=True)
        self.pictures.append(cv2.resize(screen, None, fx=4, fy=2, interpolation=cv2.INTER_NEAREST))


class FilmedGym(GymGame):
    """An --env game that keeps a picture of its last step, from `render` or its observation."""

    def __init__(self, config: RunConfig, protocol: Protocol) -> None:
        seen = protocol.resize, [config.action_space], protocol.observations
        super().__init__(str(config.env), *seen, True, config.env_kwargs, config.observation_keys)
        self._renders = getattr(self._env, "render_mode", None) == "rgb_array"
        if not (self._renders or self.spec.is_image or self.spec.grid_shape):
            raise UserError(
                f"--env {config.env} gives no pictures. Make it with render_mode='rgb_array'."
            )
        self.pictures: list[np.ndarray] = []
        self.pictures_per_second = round(getattr(self._env, "metadata", {}).get("render_fps", 30))
        actions = range(self.spec.num_actions)
        own = actions if self.spec.continuous else map(self.into_space, actions)
        self.action_names = [" ".join(map(str, np.ravel(action))) for action in own]

    def step(self, action: Action, random: np.random.Generator) -> Outcome:
        outcome = super().step(action, random)
        picture = np.atleast_3d(np.asarray(self._picture(), np.uint8))
        picture = np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3))
        zoom = max(1, 420 // max(picture.shape))
        self.pictures = [picture.repeat(zoom, axis=1).repeat(zoom, axis=0)]
        return outcome

    def _picture(self) -> object:
        """Returns the environment's own rendering or, if it has none, its observation drawn."""
        if not self._renders:
            if isinstance(self.observer, Pictures):
                return self.observer.picture(self.observation)
            return draw_grid(np.reshape(self.observation, self.spec.grid_shape or ()))
        try:
            picture = np.asarray(self._env.render())
        except Exception as error:  # Each drawing library has its own.
            raise UserError(
                f"--env {self._name} cannot draw itself: {error} "
                "(Without a display, MuJoCo needs MUJOCO_GL=osmesa or egl.)"
            ) from error
        # MinAtar's colours run from 0 to 1.
        return (
            (255 * picture).round() if picture.dtype.kind == "f" and picture.max() <= 1 else picture
        )


def draw_grid(grid: np.ndarray) -> np.ndarray:
    """Returns a grid as an [H, W, 3] picture, with a hue for each plane and large values bright."""
    grid = np.atleast_3d(grid).astype(np.float64)
    grid = grid.reshape(-1, *grid.shape[-2:])  # Any further axes are laid out as more of the first.
    first, second, third = grid.shape
    # The two axes that are alike are the board's. Failing that, the planes are the fewer.
    if first != second and (second == third or first < third):
        grid = np.moveaxis(grid, 0, 2)
    planes = grid.shape[2]
    hues = [colorsys.hsv_to_rgb(plane / planes, planes > 1, 1) for plane in range(planes)]
    grid = grid - grid.min(axis=(0, 1), initial=0)
    brightest = grid.max(axis=(0, 1))
    colours = grid / np.where(brightest > 0, brightest, 1) @ hues
    return np.asarray((255 * colours.clip(0, 1)).round(), np.uint8)
