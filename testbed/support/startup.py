"""Prepares the imports of TensorFlow and of the user's own modules."""

import atexit
import gc
import importlib
import os
import sys

# TensorFlow tries to import this, which costs a process time and memory. Nothing of ours uses it,
# and `tf.keras` still loads when someone does.
_KERAS = "keras.src.optimizers"


def load_tensorflow() -> None:
    """Imports TensorFlow without Keras, and drops its first log lines, which ignore the level."""
    if sys.modules.keys() & {"tensorflow", _KERAS} or os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3":
        return
    stderr = os.dup(2)  # C++ writes them, past sys.stderr.
    sys.modules[_KERAS] = None  # type: ignore[assignment]
    gc.disable()  # The import makes half a million objects, and they last as long as the process.
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow")
    finally:
        gc.freeze()  # So no later collection need look at them either.
        atexit.register(gc.unfreeze)  # Earlier objects, such as an emulator, must still be freed.
        gc.enable()
        sys.modules.pop(_KERAS, None)
        os.dup2(stderr, 2)
        os.close(stderr)


def allow_imports_from_working_folder() -> None:
    """Lets `import` look in the working folder, as `python -m` does but `python FILE` does not."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
