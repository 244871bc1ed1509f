"""How a command loads TensorFlow."""

import os
import subprocess
import sys

SCRIPT = """
import sys
from testbed.support.startup import load_tensorflow
import testbed.tools.watch.playback, testbed.training
load_tensorflow()
import a3c.loop, dqn_nature.loop, rainbow.loop
print("tensorflow" in sys.modules, "keras" in sys.modules)
from tensorflow.keras.optimizers import Adam
print(Adam.__name__)
"""


def test_keras_is_loaded_only_by_code_that_asks_for_it():
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert printed.split() == ["True", "False", "Adam"]
