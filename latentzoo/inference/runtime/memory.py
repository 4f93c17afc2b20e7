"""How much more memory this process can take before the system stops it."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_GROUP_FILES = {  # for each version of cgroups: the limit, the use, and the use that can be dropped
    "": ("memory.max", "memory.current", "active_file", "inactive_file"),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_active_file",
        "total_inactive_file",
    ),
}


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text().splitlines()
    except OSError:
        return []


def _figures(path: Path) -> dict[str, int]:
    """Read lines that start with a name and a number."""
    rows = (line.replace(":", " ").split() for line in _lines(path))
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def _room_in_groups(root: Path) -> Iterator[int]:
    """Yield the room under each limit of the process's control group, and of those above it."""
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        for kind in _GROUP_FILES.keys() & set(controllers.split(",")):
            own = Path(group.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / kind / part for part in (own, *own.parents)):
                limit, used = ("".join(_lines(folder / name)) for name in _GROUP_FILES[kind][:2])
                if limit.isdigit() and used.isdigit():
                    figures = _figures(folder / "memory.stat")
                    cached = sum(figures.get(name, 0) for name in _GROUP_FILES[kind][2:])
                    yield int(limit) - int(used) + cached


def _room_in_process(root: Path) -> Iterator[int]:
    """Yield the room under ``ulimit -v`` and ``ulimit -d``."""
    used = _figures(root / "proc/self/status")
    for line in _lines(root / "proc/self/limits"):
        for title, name in (("Max address space", "VmSize"), ("Max data size", "VmData")):
            if line.startswith(title) and (limit := line.split()[3]).isdigit():
                yield int(limit) - 1024 * used.get(name, 0)


def available_bytes(root: Path = Path("/")) -> float:
    """Return the least of the free memory, a container's room and the process's own.

    Away from Linux it is the machine's whole memory, or infinite where that is not known.
    """
    free = _figures(root / "proc/meminfo")
    machine = math.inf
    if "MemAvailable" in free:
        machine = 1024 * (free["MemAvailable"] + free.get("SwapFree", 0))
    elif "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ()):
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(0, min([machine, *_room_in_groups(root), *_room_in_process(root)]))
