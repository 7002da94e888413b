"""The machine that a run is measured on, and the limits of its control groups."""

import math
import os
import platform
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from algorace.digests import digest_json
from algorace.records import Machine

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def _read_text(path: str | Path) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def _list_cgroup_directories(controller: str) -> Iterator[Path]:
    """This process's group and its ancestors, in v1 and v2. A limit on any of them applies."""
    for line in _read_text(CGROUP_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / path for path in (group, *group.parents))


def read_memory_limit() -> int | None:
    limits = (
        _read_text(directory / name)
        for directory in _list_cgroup_directories("memory")
        for name in ("memory.max", "memory.limit_in_bytes")
    )
    return min((int(limit) for limit in limits if limit.isdigit()), default=None)


def read_cpu_quota() -> float | None:
    """The number of CPUs' worth of time that the process may use."""
    quotas = []
    for directory in _list_cgroup_directories("cpu"):
        v1_fields = [_read_text(directory / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        quota, period = _read_text(directory / "cpu.max").split() or v1_fields
        if quota.isdigit() and period.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


@cache
def get_total_memory() -> int:
    """The machine's memory, or the container's part of it."""
    total_bytes: int = psutil.virtual_memory().total
    return min(total_bytes, read_memory_limit() or total_bytes)


def get_default_memory_limit() -> int:
    return get_total_memory() // 2


def get_cache_root() -> Path:
    return Path(os.environ.get("ALGORACE_CACHE_DIR") or user_cache_path("algorace")).resolve()


@cache
def get_cpu_count() -> int:
    """The CPUs that the affinity and the quota let the process use at once."""
    count = os.process_cpu_count() or 1
    return min(count, math.ceil(read_cpu_quota() or count))


def describe_machine(packages: dict[str, str]) -> Machine:
    models = re.findall(r"model name\s*:\s*(.*)", _read_text("/proc/cpuinfo"))
    cpu = models[0] if models else platform.machine()
    cores, memory_bytes = get_cpu_count(), get_total_memory()
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    battery = psutil.sensors_battery() if Path("/sys/class/power_supply").exists() else None
    return Machine(
        id=digest_json([platform.node(), cpu, cores, system, round(memory_bytes / 2**30)])[:12],
        cpu=cpu,
        cores=cores,
        memory_bytes=memory_bytes,
        system=system,
        python=f"{platform.python_implementation()} {platform.python_version()}",
        packages=packages,
        load=os.getloadavg()[0],
        governor=_read_text("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        on_battery=battery is not None and battery.power_plugged is False,
    )
