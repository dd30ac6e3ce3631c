#!/usr/bin/env python3
"""Measures `gpuwhy fix` on a real GPU, beside pinned copies and the driver's own path."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

BENCH = Path(__file__).resolve().parent
FIX = [str(BENCH.parent / "build/bin/gpuwhy"), "fix", "--"]
COPIES = str(BENCH.parent / "build/bench/copies")
MIB = 1024
EVERY_SIZE = [4, 64, 512, MIB, 4 * MIB, 32 * MIB, 128 * MIB]
NOISE_ROWS = {
    "noise": "cold",
    "noise, 2 ms apart": "paused",
    "noise, pinned, 2 ms apart": "pinned-paused",
}
# A second of spinning can touch eleven periods of 100 ms.
QUOTA_SLACK = 1.15
SPIN = ["timeout", "900", "sh", "-c", "while :; do :; done"]

# (way, direction, KiB) to (median, mean) in GB/s
Rates = dict[tuple[str, str, int], tuple[float, float]]


def output_of(command: list[str]) -> str:
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=300, check=True
    ).stdout


def measure(ways: str, buffers: str, sizes: list[int], prefix: list[str] | None = None) -> Rates:
    lines = output_of([*(prefix or []), *FIX, COPIES, ways, buffers, *map(str, sizes)]).splitlines()
    return {
        (way, direction, int(size)): (float(median), float(mean))
        for way, direction, size, median, mean in map(str.split, lines)
    }


def row(label: str, cells: list[str]) -> None:
    print(f"| {label} | " + " | ".join(cells) + " |", flush=True)


def header(title: str, sizes: list[int]) -> None:
    print(f"\n{title}")
    row("", [f"{size // MIB} MiB" if size >= MIB else f"{size} KiB" for size in sizes])


def rates() -> None:
    sizes = [MIB, 4 * MIB, 16 * MIB, 32 * MIB, 256 * MIB, 1024 * MIB]
    ways = ["pinned", "driver", "register", "fix"]
    # Largest first: the smallest copies would spend most of their turn paying for the set-up.
    table = measure(",".join(ways), "cold", sizes[::-1])
    header("Median GB/s, up / down", sizes)
    for way in ways:
        row(way, [f"{table[way, 'up', s][0]:.1f} / {table[way, 'down', s][0]:.1f}" for s in sizes])
    row("fix, of pinned", [ratios(table, size, "pinned", 0, ".0%") for size in sizes])
    table = measure("pinned,fix", "paused", sizes[::-1])
    row("the same, 2 ms apart", [ratios(table, size, "pinned", 0, ".0%") for size in sizes])

    sizes = [32 * MIB, 256 * MIB]
    table = measure("driver,fix", "untouched", sizes)
    header("Downloads into untouched pages, median GB/s", sizes)
    for way in ("driver", "fix"):
        row(way, [f"{table[way, 'down', size][0]:.1f}" for size in sizes])


def ratios(table: Rates, size: int, other: str, column: int, style: str, own: str = "fix") -> str:
    return " / ".join(
        format(table[own, way, size][column] / table[other, way, size][column], style)
        for way in ("up", "down")
    )


def on_cpus(count: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-count:]))]


def under_quota(count: int, quota_prefix: str) -> list[str]:
    """Some kernels accept a quota and do not enforce it, which would pass for a good result."""
    prefix = shlex.split(quota_prefix.replace("{}", str(count)))
    seen, obtained = map(float, output_of([*prefix, COPIES, "cpus"]).split())
    if seen != count or obtained > QUOTA_SLACK * count:
        sys.exit(
            f"{shlex.join(prefix)} does not set a quota of {count}: "
            f"a program under it counts {seen:.0f} CPUs, and gets {obtained:.1f}"
        )
    return prefix


def cpu_limits(counts: list[int], quota_prefix: str | None) -> dict[str, list[str]]:
    """Each limit's label, and the command that runs another under it."""
    limits = {f"{count} CPUs by affinity": on_cpus(count) for count in counts}
    if quota_prefix:
        limits |= {f"{count} CPUs by quota": under_quota(count, quota_prefix) for count in counts}
    return limits


def never_slower(limits: dict[str, list[str]]) -> None:
    def show(label: str, table: Rates) -> None:
        row(label, [ratios(table, size, "driver", 1, ".2f") for size in EVERY_SIZE])

    def compare(buffers: str = "cold", prefix: list[str] | None = None) -> Rates:
        return measure("driver,fix", buffers, EVERY_SIZE, prefix)

    header("Times the driver's rate, up / down; means, with set-up and trials", EVERY_SIZE)
    show("all CPUs", compare())
    show("reused buffer", compare("reused"))
    show("2 ms apart", compare("paused"))
    show("pinned buffers", compare("pinned"))
    show("pinned buffers, 2 ms apart", compare("pinned-paused"))
    for label, buffers in NOISE_ROWS.items():
        table = measure("driver,control", buffers, EVERY_SIZE)
        row(label, [ratios(table, size, "driver", 1, ".2f", "control") for size in EVERY_SIZE])
    for label, prefix in limits.items():
        show(label, compare(prefix=prefix))
        show("the same, 2 ms apart", compare("paused", prefix))
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(compare, ["cold"] * 4))
    show("4 processes", {key: (0, statistics.mean(t[key][1] for t in tables)) for key in tables[0]})


def crowded() -> None:
    """Helpers that wait for a CPU can hold up a copy, so fix may have to stand aside."""
    sizes = [MIB, 4 * MIB, 32 * MIB, 128 * MIB]
    cpus = sorted(os.sched_getaffinity(0))
    header("Times the driver's rate with a spinning process on each CPU, up / down", sizes)
    for count in (2, 4, len(cpus)):
        with ExitStack() as spinners:
            for cpu in cpus[-count:]:
                spinner = subprocess.Popen(["taskset", "-c", str(cpu), *SPIN])
                spinners.enter_context(spinner)
                spinners.callback(spinner.terminate)
            runs = [measure("driver,control,fix", "cold", sizes, on_cpus(count)) for _ in range(3)]
        table = {key: (0.0, statistics.harmonic_mean(t[key][1] for t in runs)) for key in runs[0]}
        for label, own in ((f"{count} CPUs", "fix"), ("their noise", "control")):
            row(label, [ratios(table, size, "driver", 1, ".2f", own) for size in sizes])


class Stop(NamedTuple):
    """A process's copies up to one point, over several runs."""

    ratio: float  # to the driver's rate, in the median run
    seconds_lost: float
    spread: float  # of the driver's own total between the runs, as a share of it


def worst_stop(prefix: list[str], own: str, buffers: str, way: str, size: int) -> Stop:
    def running_totals() -> list[tuple[float, float]]:
        command = [*prefix, *FIX, COPIES, "first", way, str(size), f"driver,{own}", buffers]
        totals = {
            name: accumulate(map(float, seconds))
            for name, *seconds in map(str.split, output_of(command).splitlines())
        }
        return list(zip(totals["driver"], totals[own], strict=True))

    def summary(runs: tuple[tuple[float, float], ...]) -> Stop:
        drivers = [driver for driver, _ in runs]
        return Stop(
            statistics.median(driver / other for driver, other in runs),
            statistics.median(other - driver for driver, other in runs),
            (max(drivers) - min(drivers)) / statistics.median(drivers),
        )

    stops = [summary(runs) for runs in zip(*(running_totals() for _ in range(3)), strict=True)]
    # Nothing is set up sooner, and a few copies' total is mostly noise.
    return min(stops[32 * MIB // size :])


def stopping(limits: dict[str, list[str]]) -> None:
    """The set-up costs most to a program that stops just after it, so this tries every stop."""
    sizes = [MIB, 4 * MIB, 32 * MIB]

    def show(label: str, own: str, prefix: list[str]) -> list[Stop]:
        shown: list[Stop] = []
        for name, buffers in ((label, "cold"), ("the same, 2 ms apart", "paused")):
            cells = [
                [worst_stop(prefix, own, buffers, way, size) for way in ("up", "down")]
                for size in sizes
            ]
            row(name, [f"{up.ratio:.2f} / {down.ratio:.2f}" for up, down in cells])
            shown += chain(*cells)
        return shown

    header("Times the driver's rate at the worst copy to stop after, up / down", sizes)
    noise = show("noise", "control", [])
    fixed = show("all CPUs", "fix", [])
    for label, prefix in limits.items():
        fixed += show(label, "fix", prefix)
    print("\nOver those points, least / median / most")
    row("", ["times the driver's rate", "ms lost", "% by which the driver's own runs differ"])
    for label, stops in (("noise", noise), ("fix", fixed)):
        columns = zip(
            *((s.ratio, 1e3 * s.seconds_lost, 100 * s.spread) for s in stops), strict=True
        )
        row(label, [f"{min(c):.2f} / {statistics.median(c):.2f} / {max(c):.2f}" for c in columns])


def overheads() -> None:
    def only_copy(way: str, size: int) -> str:
        command = [COPIES, "once", way, str(size)]
        plain, fixed = [], []
        for _ in range(4):
            # Each goes first as often as the other.
            plain.append(float(output_of(command)))
            fixed += [float(output_of(FIX + command)) for _ in range(2)]
            plain.append(float(output_of(command)))
        return " → ".join(f"{1e3 * statistics.median(side):.1f}" for side in (plain, fixed))

    sizes = [32 * MIB, 72 * MIB, 256 * MIB]
    header("A process's only copy, ms, plain → fix", sizes)
    for way in ("up", "down"):
        row(way, [only_copy(way, size) for size in sizes])

    def milliseconds(command: list[str], **variables: str) -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | variables)
        return 1e3 * (time.perf_counter() - start)

    def added(**variables: str) -> float:
        return statistics.median(
            milliseconds([*FIX, "true"]) - milliseconds(["true"], **variables) for _ in range(31)
        )

    # Under fix every program loads the driver, which a CUDA program would do anyway.
    print(f"\nAdded to start-up: {added(LD_PRELOAD='libcuda.so.1'):.1f} ms for a CUDA program,")
    print(f"and {added():.1f} ms for one that would not load the driver")
    idle = [1e3 * float(output_of([*prefix, COPIES, "idle"])) for prefix in ([], FIX)]
    print(
        f"CPU time in the second after a copy: {idle[0]:.1f} ms plain, {idle[1]:.1f} ms under fix"
    )


def frameworks() -> None:
    command = [sys.executable, str(BENCH / "frameworks.py")]
    plain, fixed = (
        dict(line.split("\t") for line in output_of(prefix + command).splitlines())
        for prefix in ([], FIX)
    )
    print("\n512 MiB, median ms")
    row("", ["plain", "fix", "gain"])
    for name in plain:
        before, after = 1e3 * float(plain[name]), 1e3 * float(fixed[name])
        row(name, [f"{before:.1f}", f"{after:.1f}", f"{before / after:.1f}×"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="of rates, never-slower, crowded, stopping, overheads, frameworks"
    )
    parser.add_argument(
        "--quota-prefix",
        help="a command that limits another to {} CPUs, such as "
        "'systemd-run --user --scope -q -p CPUQuota={}00%%', or 'bench/with_quota.py {}'",
    )
    options = parser.parse_args()
    parts = {
        "rates": rates,
        "never-slower": lambda: never_slower(cpu_limits([1, 2, 4], options.quota_prefix)),
        "crowded": crowded,
        "stopping": lambda: stopping(cpu_limits([2, 4], options.quota_prefix)),
        "overheads": overheads,
        "frameworks": frameworks,
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
