"""A session in which an update can start early, beside acting."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from testbed.head_start.thread import Cancelled, EarlyThread
from testbed.support.graph_checks import direct_inputs, needed_for


class SharedSession(tf.Session):
    """A session whose variables an early update may read at once, and must wait to write."""

    @functools.cached_property
    def early_thread(self) -> EarlyThread:
        return EarlyThread()

    def run(self, *arguments: Any, **options: Any) -> Any:
        """Runs ops as any session does, and counts that as a change."""
        self.early_thread.before_change()
        return super().run(*arguments, **options)

    def _make_callable_from_options(self, options: Any) -> Callable[..., Any]:
        """Returns the function behind a `graphs.Call`, which keeps any changes in their order.

        If the targets' only effect is to write variables, just those writes wait, and all else runs
        early. With any other effect, or one in the forward pass, which acting shares, all waits.
        """
        thread, graph = self.early_thread, self.graph
        fetches = [graph.get_tensor_by_name(name).op for name in options.fetch]
        targets = [graph.get_operation_by_name(name) for name in options.target]
        ops = needed_for(fetches + targets)
        effects = list(filter(_has_effect, ops))
        only_writes_wait = (
            all(op.inputs and op.inputs[0].dtype == tf.resource for op in effects)
            and not any(map(_has_effect, needed_for(fetches)))
            and not any(op.type == "Switch" for op in ops)  # Branches and loops cannot be copied.
        )
        if effects and only_writes_wait:
            waiting = _waiting_copies(ops, fetches, thread)
            options.target[:] = [waiting.get(op, op).name for op in targets]
        call = super()._make_callable_from_options(options)

        def call_in_order(*values: Any) -> Any:
            if not (only_writes_wait and thread.is_current()):
                thread.before_change()
            return call(*values)

        return call_in_order if effects else call


def _waiting_copies(
    ops: Sequence[tf.Operation], fetches: Sequence[tf.Operation], thread: EarlyThread
) -> dict[tf.Operation, tf.Operation]:
    """Returns copies of the writes, and of the ops after them, that wait for their turn.

    They are copies because an op cannot be changed once a session has seen it.
    """
    late: dict[tf.Operation, tf.Operation] = {}
    for op in ops:
        if _has_effect(op) or not late.keys().isdisjoint(direct_inputs(op)):
            late[op] = op

    def wait() -> None:
        try:
            thread.before_change()
        except Cancelled:
            raise StopIteration from None  # The one exception that TensorFlow does not log.

    # One thread runs the graph, so the waiting must come after all that need not wait.
    early = [*fetches, *(each for op in late for each in direct_inputs(op) if each not in late)]
    # `tf.control_dependencies` would mark the old ops, which TensorFlow warns of as a change.
    with ops[0].graph.as_default() as graph:
        gate = tf.numpy_function(wait, [], [], name="wait_for_turn")
        gate._add_control_inputs([op for op in dict.fromkeys(early) if op.inputs])
        for op in late:
            inputs = [late.get(x.op, x.op).outputs[x.value_index] for x in op.inputs]
            with tf.device(op.device):
                late[op] = graph.create_op(op.type, inputs, attrs=op.node_def.attr, name=op.name)
            late[op]._add_control_inputs([gate, *(late.get(x, x) for x in op.control_inputs)])
    return late


def _has_effect(op: tf.Operation) -> bool:
    """Returns whether the op must not run early or twice: it changes a state, or calls Python."""
    is_stateful = op.op_def.is_stateful and op.type not in ("VarHandleOp", "ReadVariableOp")
    return is_stateful or "PyFunc" in op.type
