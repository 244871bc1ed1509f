"""Turns an environment's observations into an agent's frames, as docs/environments.md says."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from testbed.envs import pixels
from testbed.envs.atari.roll_over import RAM_BYTES
from testbed.protocols import Observations
from testbed.support.errors import NotFinite, UserError

MIN_PICTURE_SIDE = 30  # Above boards: MinAtar's is 10, Go's 19 and MiniGrid's largest 25.
MAX_PLAIN_BOUND = 32  # Classic control stays within this, and the presets were tuned on it.
UNBOUNDED = 1e30  # Many spaces write float32's largest number for infinity.
FAINT_LEVELS, MAX_FAINT_FRAMES = 16, 200  # No fade from black stays so faint for so long.

_AS_GRID = 'To pass on every number instead, set its metadata["observations"] = "grid".'


def make_observer(
    env: Any, name: str, resize: str, treatment: Observations, keys: Sequence[str] = ()
) -> "Pictures | Vectors":
    """Returns the maker of frames that suits an environment, judging by its space alone.

    With `keys`, it is for those parts of a Dict. If there is one, it takes that part by itself.
    """
    space, raw = _kept_space(env.observation_space, name, keys), treatment == "raw"
    shape = space.shape if space_kind(space) in ("Box", "MultiBinary") else ()
    declared = (getattr(env, "metadata", None) or {}).get("observations")
    if raw:
        is_picture = space_kind(space) == "Box" and space.dtype == np.uint8 and len(shape) >= 2
    elif declared in ("picture", "grid"):
        is_picture = declared == "picture"
    elif declared is not None:
        raise UserError(
            f'--env {name} has metadata["observations"] = {declared!r}. Use "picture" or "grid".'
        )
    elif sum(side >= MIN_PICTURE_SIDE for side in shape) < 2:
        is_picture = False
    else:
        low, high = _bounds(space)
        holds_codes = space.dtype.kind != "f" and (high - low).max() < 255
        is_picture = _colour_axis(shape) is not None or not holds_codes
    if is_picture:
        return Pictures(space, name, shape, resize, raw)
    return Vectors(space, name, shape, raw)


class Pictures:
    """A maker of grey 84x84 frames, with the space's lower bound black and its upper one white."""

    frame_shape, grid_shape = (pixels.SIZE, pixels.SIZE), None

    def __init__(
        self, space: Any, name: str, shape: tuple[int, ...], resize: str, raw: bool
    ) -> None:
        self._space, self._name, self._resize, self._raw = space, name, resize, raw
        self._about = f"--env {name} has the observations {space}."
        axis = _colour_axis(shape)
        if axis is None or (raw and axis == 0):
            raise UserError(
                f"{self._about} A picture must have the shape (H, W), (H, W, 1) or (H, W, 3)"
                f"{'' if raw else ', or have those channels first'}. Give one frame at a time, "
                f"without an alpha channel: the agent stacks frames itself. {_AS_GRID * (not raw)}"
            )
        self._axis = axis
        low, high = _bounds(space)
        if max(-low.min(), high.max()) >= UNBOUNDED:
            raise UserError(
                f"{self._about} A picture needs finite bounds, which tell black and white. "
                f"Declare them, as in Box(0, 1, ...). {_AS_GRID}"
            )
        if not (np.ptp(low) or np.ptp(high)):  # Then no pixel need look its own up.
            low, high = low.flat[:1], high.flat[:1]
        self._low, self._gain = low, 255 / np.where(high > low, high - low, 1)
        self._in_bytes = bool((low == 0).all() and (high == 255).all())
        self._faint_frames: int | None = None if raw else 0  # None once there is no doubt.

    def frame(self, observation: Any) -> np.ndarray:
        """Returns the grey 84x84 frame that a network gets for an observation."""
        return pixels.nature_frame(self.picture(observation), self._resize)

    def picture(self, observation: Any) -> np.ndarray:
        """Returns an observation as an [H, W] or [H, W, 3] uint8 image, at its own size."""
        image = _check_finite(np.asarray(observation), self._name)
        if not self._raw:
            image = self._to_levels(_in_space_shape(image, self._space, self._name))
        if image.ndim == 3 and self._axis == 0:
            image = np.stack(list(image), axis=2)
        image = np.ascontiguousarray(image, np.uint8)
        return image[..., 0] if image.shape[2:] == (1,) else image

    def _to_levels(self, values: np.ndarray) -> np.ndarray:
        """Returns the values scaled from the space's bounds to whole numbers from 0 to 255."""
        if self._in_bytes and values.dtype == np.uint8:
            self._check_contrast(values, values)
            return values
        levels = values - self._low
        levels *= self._gain  # In place, since a new array takes longer than the arithmetic.
        # Noise and interpolation overshoot a little. Half the range more means wrong bounds.
        if levels.min() < -255 / 2 or levels.max() > 255 + 255 / 2:
            raise self._bounds_error(values, "lie far outside those bounds")
        self._check_contrast(levels, values)
        return np.asarray(levels.clip(0, 255, out=levels).round(out=levels), np.uint8)

    def _check_contrast(self, levels: np.ndarray, values: np.ndarray) -> None:
        """Raises once so many frames have looked almost blank that the bounds must be wrong."""
        if self._faint_frames is None:
            return
        contrast = np.ptp(levels)
        if contrast >= FAINT_LEVELS:
            self._faint_frames = None
        elif contrast > 0:
            self._faint_frames += 1
            if self._faint_frames >= MAX_FAINT_FRAMES:
                raise self._bounds_error(values, "fill so little of that range as to look blank")

    def _bounds_error(self, values: np.ndarray, fault: str) -> UserError:
        """Returns the error for a picture whose values do not suit its space's bounds."""
        return UserError(
            f"{self._about} Its values, from {float(values.min()):g} to {float(values.max()):g}, "
            f"{fault}. Declare the true bounds in its observation_space."
        )


class Vectors:
    """A maker of float32 vectors that keep every number, with grids and wide bounds within ±1.

    Attributes:
        scaled: the places of the numbers x that become compress((x - origin) / unit) / top.
    """

    def __init__(self, space: Any, name: str, shape: tuple[int, ...], raw: bool) -> None:
        self._space, self._name = space, name
        self._spaces = spaces_module(space)
        self.grid_shape = tuple(map(int, shape)) if len(shape) >= 2 else None
        # The library would cast an array to the space's type, which turns -1 into 255.
        self._is_array = bool(shape) and not raw
        self._is_boolean = self._is_array and space.dtype == bool
        if not _flattens(space):
            raise UserError(
                f"--env {name} has the observations {space}. Observations may be pictures, or any "
                "space that flattens to a vector. Wrap it so that it gives only such parts."
            )
        self.frame_shape = (int(self._spaces.flatdim(space)),)
        low, high = _flat_bounds(space)

        sizes = np.abs([low, high])
        is_wide = ((sizes > MAX_PLAIN_BOUND) & (sizes < UNBOUNDED)).any(axis=0)
        self.scaled = np.flatnonzero((is_wide | bool(self.grid_shape)) & (not raw))
        low, high = low[self.scaled], high[self.scaled]
        # Count from the allowed value nearest to 0, in units of 1, or of the range if that is less.
        self.origin = np.clip(0, low, high)
        reach = np.maximum(high - self.origin, self.origin - low)
        self.unit = np.where(reach > 0, np.minimum(reach, 1), 1)
        self.top = np.where(reach < UNBOUNDED, compress(reach.clip(1, UNBOUNDED)), 1)

    def frame(self, observation: Any) -> np.ndarray:
        """Returns the [N] vector that a network gets for an observation."""
        return self.scale(self.flatten(observation))

    def flatten(self, observation: Any) -> np.ndarray:
        """Returns an observation's own [N] numbers, in the order of its library's `flatten`."""
        if self._is_array:
            return _in_space_shape(observation, self._space, self._name).ravel()
        return np.asarray(self._spaces.flatten(self._space, observation))

    def scale(self, flat: np.ndarray) -> np.ndarray:
        """Returns such [..., N] numbers as float32, with the `scaled` ones brought within ±1."""
        if self._is_boolean and flat.dtype == bool:  # Scaling would leave 0 and 1 as they are.
            return flat.astype(np.float32)
        if len(self.scaled):
            flat = flat.astype(np.float64)
            units = (flat.take(self.scaled, -1) - self.origin) / self.unit
            flat[..., self.scaled] = compress(units) / self.top
        with np.errstate(over="ignore"):
            return _check_finite(np.array(flat, np.float32), self._name)


class RamBytes(Vectors):
    """A maker of an Atari agent's vectors from the 128 bytes of RAM, each divided by 255."""

    def __init__(self) -> None:
        super().__init__(Box(0, 255, (RAM_BYTES,), np.uint8), "", (RAM_BYTES,), raw=False)
        self.unit[:], self.top[:] = 255, 1

    def flatten(self, observation: Any) -> np.ndarray:
        """Returns the 128 bytes as they are, and refuses any other observation."""
        if np.shape(observation) != self.frame_shape:
            raise UserError(
                f"This agent sees {RAM_BYTES} bytes of RAM, not an array of shape "
                f'{np.shape(observation)}. Make the environment with obs_type="ram".'
            )
        return np.asarray(observation)


def compress(x: np.ndarray) -> np.ndarray:
    """Returns x itself within ±1, and ±(1 + ln |x|) beyond.

    Bounds are often far too wide: MiniGrid declares 0 to 255 for codes up to 10. As a share of that
    bound, a code of 1 is 0.004. Once both are compressed, it is 0.15.
    """
    return np.asarray(np.clip(x, -1, 1) * (1 + np.log(np.maximum(np.abs(x), 1))))


def space_kind(space: Any) -> str:
    """Returns the name of a space's basic class in Gym or Gymnasium, such as "Box", or else ""."""
    names = {base.__name__ for base in type(space).__mro__}
    kinds = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict")
    return next((kind for kind in kinds if kind in names), "")


def spaces_module(space: Any) -> Any:
    """Returns `gym.spaces` or `gymnasium.spaces`, whichever this space comes from."""
    is_gym = any(base.__module__.startswith("gym.") for base in type(space).__mro__)
    return sys.modules["gym.spaces" if is_gym else "gymnasium.spaces"]


def _kept_space(space: Any, name: str, keys: Sequence[str]) -> Any:
    """Returns the space of the parts that --observation-keys keeps, which must all be numbers."""
    parts = dict(space.spaces) if space_kind(space) == "Dict" else {}
    for key in sorted({*keys} - parts.keys()):
        known = f"Its parts are {', '.join(map(str, parts))}" if parts else "They are not a Dict"
        raise UserError(f"--observation-keys: the observations of {name} have no {key!r}. {known}.")
    kept = {key: part for key, part in parts.items() if key in keys or not keys}
    numeric = [key for key, part in kept.items() if _flattens(part)]
    if numeric and len(numeric) < len(kept):
        others = " and ".join(repr(key) for key in kept if key not in numeric)
        raise UserError(
            f"--env {name} has {others} in its observations, which a network cannot take as "
            f"numbers. To train without that, give --observation-keys {' '.join(map(str, numeric))}"
        )
    if len({*keys}) == 1:
        return parts[keys[0]]
    return spaces_module(space).Dict(list(kept.items())) if keys else space


def _flattens(space: Any) -> bool:
    """Returns whether a space's library can turn its values into vectors of one length."""
    try:
        spaces_module(space).flatdim(space)
    except (NotImplementedError, ValueError):
        return False
    return True


def _colour_axis(shape: tuple[int, ...]) -> int | None:
    """Returns the axis of a picture's colours, or None if no picture has this shape."""
    if len(shape) >= 2 and shape[2:] in ((), (1,), (3,)):
        return 2
    return 0 if len(shape) == 3 and shape[0] in (1, 3) else None


def _bounds(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lowest and the highest values of a Box or MultiBinary space, in its shape."""
    if space_kind(space) == "MultiBinary":
        return np.zeros(space.shape), np.ones(space.shape)
    return space.low.astype(np.float64), space.high.astype(np.float64)


def _flat_bounds(space: Any) -> np.ndarray:
    """Returns the [2, N] bounds of a flattened observation. `flatten_space` fails on some types."""
    if space_kind(space) == "Box":
        return np.reshape(_bounds(space), (2, -1))
    spaces = spaces_module(space)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return np.concatenate([_flat_bounds(part) for part in parts], axis=1)
    return np.tile([[0.0], [1.0]], spaces.flatdim(space))


def _in_space_shape(observation: Any, space: Any, name: str) -> np.ndarray:
    """Returns an observation in its space's shape. They may differ only by axes of length 1."""
    values = np.asarray(observation)
    if values.squeeze().shape != tuple(side for side in space.shape if side != 1):
        raise UserError(
            f"--env {name} has the observations {space}, but this one has the shape "
            f"{values.shape}. Correct it or the observation_space."
        )
    return values.reshape(space.shape)


def _check_finite(values: np.ndarray, name: str) -> np.ndarray:
    """Returns the values, or raises `NotFinite` if one is NaN or infinite."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise NotFinite(f"--env {name} gave an observation that is not finite")
    return values
