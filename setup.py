"""Builds the ops into the package. All else about the distribution is in pyproject.toml."""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildOps(build_ext):
    """Leaves the work to custom_ops/build.py, which also rebuilds after a TensorFlow upgrade."""

    def run(self) -> None:
        if self.editable_mode:
            return  # The sources will change, so they are built at first use, into the cache.
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        sys.path.insert(0, str(Path(__file__).parent))
        from custom_ops import build

        folder = Path(self.build_lib, "custom_ops")
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.glob("ops-*.so"):
            earlier.unlink()
        try:
            build.build_library(folder)
        except build.BuildError as error:
            # The stock kernels still work, and the first use of the others repeats this message.
            self.warn(str(error))


setup(
    ext_modules=[Extension("custom_ops.ops", sources=[])],  # It makes the wheel platform-specific.
    cmdclass={"build_ext": BuildOps},
)
