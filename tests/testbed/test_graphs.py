import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from testbed import graphs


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
