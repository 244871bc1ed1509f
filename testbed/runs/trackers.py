"""The hook through which a tracker, such as Weights & Biases or MLflow, follows a run."""

import contextlib
import os
import pkgutil
import traceback
from collections.abc import Callable, Iterator

from testbed.config import RunConfig
from testbed.support.errors import UserError
from testbed.support.messages import say
from testbed.support.startup import allow_imports_from_working_folder

# It is no setting, since a run's folder must not name code to run. A sweep's runs inherit it.
VARIABLE = "ATARI_PAPERS_TRACKER"

Track = Callable[[dict[str, float], int], None]  # Takes scalars by name, and the count of frames.
Tracker = Callable[[RunConfig], contextlib.AbstractContextManager[Track]]


def from_environment() -> Tracker | None:
    """Imports the tracker that the environment variable names as module:function, if it is set."""
    if not (name := os.environ.get(VARIABLE)):
        return None
    allow_imports_from_working_folder()
    try:
        if not callable(tracker := pkgutil.resolve_name(name)):
            raise ValueError("it is not a function")
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{VARIABLE}={name} cannot be used: {error}. Give it as module:function, or unset it."
        ) from error
    return tracker  # type: ignore[no-any-return]


@contextlib.contextmanager
def opened(tracker: Tracker | None, config: RunConfig) -> Iterator[Track]:
    """Opens the tracker, and yields its function. If that fails, the run goes on without it."""
    with contextlib.ExitStack() as stack:
        working = [stack.enter_context(tracker(config))] if tracker else []

        def track(scalars: dict[str, float], frames: int) -> None:
            try:
                for function in working:
                    function({name: float(value) for name, value in scalars.items()}, frames)
            except Exception:
                working.clear()
                say(f"{traceback.format_exc()}The tracker has failed. The run goes on without it.")

        yield track
