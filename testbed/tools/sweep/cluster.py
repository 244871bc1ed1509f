"""Running a sweep's jobs on an existing Ray cluster."""

import contextlib
import logging
import os
import socket
import tempfile
import threading
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from testbed.config import RunConfig
from testbed.runs import footprint
from testbed.support.errors import UserError
from testbed.tools.sweep import job, plan
from testbed.tools.sweep.gpus import RUNS_PER_GPU, GpuShares

_SECONDS_TO_CONNECT = 10


@contextlib.contextmanager
def connected(
    address: str, folder: Path, stop: threading.Event
) -> Iterator[tuple[Callable[[RunConfig], None], int]]:
    """What runs one job there, and how many cores the cluster has."""
    ray = _connect(address)
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [node for node in nodes if node.get("CPU", 0) >= 1]
        if not nodes:
            raise UserError(f"The Ray cluster at {address} has no CPU. Start a node that has.")
        with_gpus = [node for node in nodes if node.get("GPU")]
        # A run also needs one of that node's cores, or it would wait while other nodes idle.
        most_runs = sum(int(min(RUNS_PER_GPU * node["GPU"], node["CPU"])) for node in with_gpus)
        shares = GpuShares(["Ray chooses"] * sum(int(node["GPU"]) for node in with_gpus), most_runs)
        per_core_bytes = min(node["memory"] / node["CPU"] for node in nodes)
        task = ray.remote(_on_node)

        with tempfile.NamedTemporaryFile(dir=folder, prefix=".shared-") as token:

            def run(config: RunConfig) -> None:
                with shares.take(config) as gpu:
                    submit(config, bool(gpu))

            def submit(config: RunConfig, gpu: bool) -> None:
                # Ray waits for ever with a task that fits no node.
                largest = max(with_gpus if gpu else nodes, key=lambda x: (x["memory"], x["CPU"]))
                cores = min(plan.cores_for(config), int(largest["CPU"]))
                memory = min(
                    footprint.memory_bytes(config, cores * per_core_bytes), int(largest["memory"])
                )
                options = task.options(
                    num_cpus=cores, num_gpus=gpu / RUNS_PER_GPU, memory=memory, max_retries=0
                )
                result = options.remote(config, cores, gpu, Path(token.name))
                while not ray.wait([result], timeout=0.2)[0]:
                    if stop.is_set():
                        ray.cancel(result)
                        ray.wait([result])  # Until it has saved.
                        return
                try:
                    error = ray.get(result)
                except ray.exceptions.RayTaskError as failure:
                    error = job.Failed(f"{failure.cause!r} on a Ray node")
                except ray.exceptions.RayError as failure:
                    error = job.Killed(f"its Ray worker was lost ({type(failure).__name__})")
                if error:
                    raise error

            yield run, int(sum(node["CPU"] for node in nodes))
    finally:
        ray.shutdown()


def _on_node(config: RunConfig, cores: int, gpu: bool, token: Path) -> Exception | None:
    if not token.exists():
        return job.Failed(
            f"{socket.gethostname()} does not share {token.parent}. Every node must see --out at "
            "the same path."
        )
    try:
        # Ray names the GPU that it chose, but does not hide the others from a task without one.
        job.run(config, cores, os.environ["CUDA_VISIBLE_DEVICES"] if gpu else "")
    except (job.Killed, job.Failed) as error:
        return error
    return None


def _connect(address: str) -> Any:
    try:
        import ray
    except ImportError as error:
        raise UserError(
            "--ray needs the `ray` extra: pip install '.[ray]' in the checkout."
        ) from error
    try:
        if address != "auto":  # Ray itself tries a dead address for many minutes.
            where = urllib.parse.urlsplit(f"//{address}")
            if not where.port:
                raise ValueError("it is neither HOST:PORT nor auto")
            socket.create_connection((where.hostname, where.port), _SECONDS_TO_CONNECT).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ray.exceptions.AuthenticationError as error:
        raise UserError(
            f"--ray {address} needs the cluster's token. Copy ~/.ray/auth_token from its head "
            "node, or set RAY_AUTH_TOKEN."
        ) from error
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"--ray {address} cannot be joined: {error}. Run the sweep on a node of the cluster, "
            "with the address that `ray start --head` printed."
        ) from error
    return ray
