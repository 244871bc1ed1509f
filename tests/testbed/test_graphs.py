import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from dqn_nature.agent import Agent
from dqn_nature.config import CONTROL
from testbed import graphs
from testbed.envs.game import Spec
from tests.helpers import python


def test_a_call_checks_shapes():
    with tf.Graph().as_default(), tf.Session() as session:
        rows = tf.placeholder(tf.float32, [None, 4], "rows")
        call = graphs.Call(session, [rows], [tf.reduce_sum(rows)])
        assert call(np.ones((3, 4))) == [12]
        with pytest.raises(ValueError, match=r"rows:0 must have the shape \(None, 4\)"):
            call(np.ones((2, 6)))


def test_a_variable_does_not_follow_the_array_that_it_was_set_from():
    with tf.Graph().as_default(), tf.Session() as session:
        variable = graphs.uniform_variable("v", [64], 1.0, seed=0)
        memory = np.zeros(80, np.float32)
        for offset in range(16):  # TensorFlow would share the one that is aligned.
            memory[:] = 0
            graphs.write_variables(session, [variable], {"v": memory[offset : offset + 64]})
            memory[:] = 1
            assert not session.run(variable).any()


def test_predict_reads_an_output_that_is_a_variable():
    class WithBias(Agent):
        def build(self):
            signature = super().build()
            return signature._replace(outputs={**signature.outputs, "mine": tf.Variable([2.0, 3])})

    with WithBias(CONTROL.resolved(), Spec(2, (4,))) as agent:
        assert agent.predict(np.zeros((1, 4, 1)))["mine"].tolist() == [2, 3]


COUNT_THREADS = """
import os
from dqn_nature.agent import Agent
from dqn_nature.config import CONTROL
from testbed.envs.game import Spec
from testbed.support import machine

machine.cores, agents = lambda: 3, []
for shape in [(4,), (4,), (84, 84)]:
    agents.append(Agent(CONTROL.resolved(), Spec(2, shape)))
    print(len(os.listdir("/proc/self/task")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It counts threads in /proc.")
def test_a_small_network_gets_one_thread_and_leaves_a_later_one_all_cores():
    status, output, errors = python("-c", COUNT_THREADS, TF_NUM_INTRAOP_THREADS="0")
    assert status == 0, errors
    assert np.diff(list(map(int, output.split()))).tolist() == [1, 3]
    assert "was changed by setting attribute" not in errors
