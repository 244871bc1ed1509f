"""What this process may use, within any container's or scheduler's limits.

Every call that only some systems have is in this module, which does without them elsewhere.
"""

import contextlib
import ctypes
import errno
import itertools
import math
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
# The file system types of Colab's mount of Google Drive, and of two other programs that mount it.
_CLOUD_DRIVES = {"fuse.drive", "fuse.rclone", "fuse.google-drive-ocamlfuse"}


def memory_bytes() -> int:
    """Returns the memory that this process may use: the machine's, or a container's or job's."""
    limits = [*_cgroup("", "memory.max"), *_cgroup("memory", "memory.limit_in_bytes")]
    # Not every cluster enforces what a job was given. SLURM counts it in MiB.
    cpus = _slurm_number("CPUS_ON_NODE") or cores()
    given = _slurm_number("MEM_PER_NODE") or _slurm_number("MEM_PER_CPU") * cpus
    installed = psutil.virtual_memory().total
    return min([installed, given << 20 or installed, *(int(x) for x in limits if x != "max")])


def cores() -> int:
    """Returns how many cores this process may use: the machine's, or a container's or job's."""
    quotas = [
        *(setting.split() for setting in _cgroup("", "cpu.max")),
        *zip(_cgroup("cpu", "cpu.cfs_quota_us"), _cgroup("cpu", "cpu.cfs_period_us"), strict=True),
    ]
    shares = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # SLURM sets the first only for a job that asks for it.
    given = _slurm_number("CPUS_PER_TASK") or _slurm_number("CPUS_ON_NODE")
    return min(filter(None, [usable, given, *shares]), default=1)


def gpus() -> list[str]:
    """Returns the names for CUDA_VISIBLE_DEVICES of the visible GPUs, without slow TensorFlow."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        names = map(str.strip, visible.split(","))
        return list(itertools.takewhile(lambda name: name and not name.startswith("-"), names))
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return listed.stdout.split() if listed.returncode == 0 else []


def stop_signals() -> list[signal.Signals]:
    """Returns the signals that pause a run: of Ctrl-C, `kill`, a hang-up, and batch schedulers."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def stop_preempting() -> None:
    """Makes this thread, when woken, wait for a core instead of taking another thread's.

    Each release of the GIL wakes a thread. With more threads than cores, the switches add up.
    """
    with contextlib.suppress(OSError):  # Only a hint, which a sandbox may refuse.
        if hasattr(os, "SCHED_BATCH") and os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def release_freed_memory() -> None:
    """Gives freed memory back to the system. glibc would keep a thread's for other new threads."""
    if os.name == "posix" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def sync_folder(folder: Path) -> None:
    """Puts a folder's renamings and deletions on the disk, where the system has a way to."""
    if hasattr(os, "O_DIRECTORY"):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # As on some network mounts.
                raise
        finally:
            os.close(descriptor)


def is_on_cloud_drive(path: Path) -> bool:
    """Returns whether a file is on a mounted cloud drive, which keeps deleted files in a trash."""
    mounts = psutil.disk_partitions(all=True)
    return any(
        path.resolve().is_relative_to(mount.mountpoint)
        for mount in mounts
        if mount.fstype in _CLOUD_DRIVES
    )


def _slurm_number(name: str) -> int:
    """Returns the number in the environment variable SLURM_`name`, or 0 if there is none."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0


def _cgroup(controller: str, name: str) -> Iterator[str]:
    """Yields a setting of our control group and of each above it. In v2, `controller` is ""."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            files = (GROUPS / controller / folder / name for folder in (group, *group.parents))
            yield from (file.read_text().strip() for file in files if file.is_file())
