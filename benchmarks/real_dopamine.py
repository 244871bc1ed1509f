"""Makes the real dopamine-rl package importable. Import this first, in the peer's Python."""

import os
import sys
from unittest import mock

os.environ.update(TF_USE_LEGACY_KERAS="1", TF_CPP_MIN_LOG_LEVEL="3")
# Dopamine 4.1.2 imports this without depending on it, for an agent that we do not use.
sys.modules["baselines"] = sys.modules["baselines.common"] = mock.Mock()
