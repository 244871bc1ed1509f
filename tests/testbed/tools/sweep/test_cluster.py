"""How a sweep shares out GPUs and the nodes of a Ray cluster."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from custom_ops import build
from rainbow.config import Config
from testbed.support.errors import UserError
from testbed.support.stopping import StopRequest
from testbed.tools.sweep import cluster, gpus, plan
from tests.helpers import python, start_python
from tests.testbed.tools.sweep.helpers import (
    TINY,
    command,
    copy_of_dqn,
    planned,
    process_training,
    wait_for,
)


def test_a_node_that_does_not_share_the_folder_is_named(tmp_path):
    [config] = plan.make("a3c", [], ["pong"], [0], tmp_path).runs
    with pytest.raises(UserError, match="does not share"):
        cluster._run_on_node(config, {}, tmp_path / "marker", tmp_path)


def test_a_run_that_waits_for_a_gpu_node_that_has_gone_is_sent_to_a_cpu(tmp_path):
    class Ray:
        """Loses its GPU as soon as a task asks for it, and then never runs that task."""

        asked = ()

        def nodes(self):
            cpu = {"CPU": 1, "memory": 1e11}
            with_gpu = {"Alive": not self.asked, "Resources": cpu | {"GPU": 1}}
            return [{"Alive": True, "Resources": cpu}, with_gpu]

        def remote(self, num_gpus, **_):
            self.asked += (num_gpus,)
            return lambda _: SimpleNamespace(remote=lambda *_: num_gpus)

        def wait(self, tasks, timeout=None):
            assert not (tasks[0] and timeout), "It would wait for ever."
            return tasks, []

        get = cancel = print

    [config] = planned(tmp_path).runs
    cluster._run_as_task(ray := Ray(), tmp_path, 4, config, "a share", StopRequest())
    assert ray.asked == (0.25, 0)


def test_runs_share_the_gpus_evenly_and_the_rest_take_the_cpu():
    auto, cpu, gpu = (Config(game="pong", device=device) for device in ("auto", "cpu", "gpu"))
    shares = gpus.GpuShares(["a", "b"], [auto, cpu, gpu])
    with contextlib.ExitStack() as runs:
        assert runs.enter_context(shares.take(cpu)) == ""
        taken = [runs.enter_context(shares.take(auto)) for _ in range(9)]
        assert taken == [*"abababab", ""]
    with shares.take(gpu) as name:
        assert name in ("a", "b")
    one_core = gpus.GpuShares(["a"], [auto], most_runs=1)
    with one_core.take(auto) as first, one_core.take(auto) as second:
        assert (first, second) == ("a", "")


@pytest.mark.parametrize(
    ("package", "flags", "env", "share"),
    [
        ("rainbow", [], "CartPole-v1", ""),
        ("rainbow", ["--device=gpu"], "CartPole-v1", "a"),
        ("a3c", ["--workers=1"], None, ""),
    ],
)
def test_a_run_that_will_use_the_cpu_gets_no_share_of_a_gpu(tmp_path, package, flags, env, share):
    games, envs = ([], [env]) if env else (["pong"], [])
    runs = plan.make(package, flags, games, [0], tmp_path, envs).runs
    with gpus.GpuShares(["a"], runs).take(runs[0]) as taken:
        assert taken == share


@pytest.fixture
def ray_cluster(tmp_path, monkeypatch):
    """Returns an address, and a function that starts a node with one core, the head first."""
    monkeypatch.setenv("ATARI_PAPERS_CACHE", str(build.ensure_library().parent))
    monkeypatch.setenv("HOME", str(tmp_path))  # Without the user's own token.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, nodes = f"127.0.0.1:{port}", []

    def start_node(*flags, **environment):
        head = ["--head", f"--port={port}", "--include-dashboard=false"]
        node = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
        node += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
        node += ["--disable-usage-stats", *([f"--address={address}"] if nodes else head), *flags]
        environment = os.environ | environment | {"PYTHONUNBUFFERED": "1"}
        nodes.append(subprocess.Popen(node, text=True, stdout=subprocess.PIPE, env=environment))
        next(line for line in nodes[-1].stdout if "Ray runtime started" in line)
        return nodes[-1]

    yield address, start_node
    for process in reversed(nodes):
        process.terminate()
        process.communicate()


@pytest.mark.slow
def test_a_two_node_ray_cluster_and_a_killed_worker(tmp_path, monkeypatch, ray_cluster):
    address, start_node = ray_cluster
    token = secrets.token_hex()
    start_node("--num-gpus=1", RAY_AUTH_TOKEN=token)  # A logical one.
    start_node(RAY_AUTH_TOKEN=token)
    for given in ({}, {"RAY_AUTH_TOKEN": "mistyped"}):
        status, _, errors = python(*command(tmp_path, "--ray", address), **given)
        assert (status, "needs the cluster's token" in errors) == (1, True), errors
    monkeypatch.setenv("RAY_AUTH_TOKEN", token)

    sweep = start_python(*command(tmp_path, "--ray", address, seeds=(0, 1)))
    psutil.Process(process_training(tmp_path / "pong-seed0")).parent().kill()
    errors = sweep.communicate()[1]
    assert sweep.returncode == 0, errors
    assert "Up to 2 at a time" in errors
    assert "pong-seed0: its Ray worker was lost" in errors
    assert len(list(tmp_path.glob("*/score.json"))) == 4

    endless = start_python(*command(tmp_path / "endless", "--ray", address), "--frames=9999999")
    both = [process_training(tmp_path / f"endless/{x}-seed0") for x in ("pong", "ms_pacman")]
    # The GPU's node has one core, and the second run does not wait for that.
    assert {psutil.Process(pid).environ()["CUDA_VISIBLE_DEVICES"] for pid in both} == {"0", ""}
    endless.send_signal(signal.SIGINT)
    assert "2 of 2 runs are unfinished" in endless.communicate()[1]
    assert "Paused and saved" in (tmp_path / "endless/logs/pong-seed0.log").read_text()


@pytest.mark.slow
def test_a_paper_of_ones_own_on_a_ray_cluster_without_a_token_that_loses_its_gpu(
    tmp_path, ray_cluster
):
    address, start_node = ray_cluster
    start_node(RAY_AUTH_MODE="disabled")
    # For another maker's GPU too, Ray sets no CUDA_VISIBLE_DEVICES.
    other_maker = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}
    gpu_node = start_node("--num-gpus=1", RAY_AUTH_MODE="disabled", **other_maker)
    pong = ("--games", "pong")
    with copy_of_dqn(tmp_path, "--", *TINY, "--frames=40", on=pong) as first:
        assert "pong-seed0: finished" in first.communicate()[1]
    (tmp_path / "out").rename(tmp_path / "first")

    flags = ["--ray", address, "--", *TINY, "--frames=9999999", "--init-from=first/pong-seed0"]
    log = tmp_path / "out/logs/pong-seed0.log"
    with copy_of_dqn(tmp_path, *flags, on=pong) as sweep:
        try:
            lost = process_training(tmp_path / "out/pong-seed0")
            gpu_node.terminate()
            gpu_node.wait()
            wait_for(log, "Resuming at")
            resumed = psutil.Process(process_training(tmp_path / "out/pong-seed0"))
            assert (resumed.pid != lost, resumed.environ()["CUDA_VISIBLE_DEVICES"]) == (True, "")
            log.write_text("")
        finally:
            sweep.kill()
    wait_for(log, "Paused and saved")  # The sweep's death has not cost the run its save.
