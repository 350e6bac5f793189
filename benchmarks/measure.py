"""Times whole processes, so that imports and peak memory count."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

OUTWOOD = [sys.executable, "-m", "outwood"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gibibytes: float
    processor_seconds: float


def run(command: list) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Failed: {command}")
    return Cost(
        seconds, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20), usage.ru_utime + usage.ru_stime
    )


def race(commands: dict[str, list], rounds: int = 5) -> dict[str, Cost]:
    """Median time and highest memory. The commands take turns, so that drift hits all alike."""
    for command in commands.values():
        run(command)
    costs = [{name: run(command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Cost(
            statistics.median(c[name].seconds for c in costs),
            max(c[name].gibibytes for c in costs),
            statistics.median(c[name].processor_seconds for c in costs),
        )
        for name in commands
    }


def python(code: str, *arguments: Path | str) -> list:
    return [sys.executable, "-c", code, *arguments]
