"""Prints the figures of one or more runs of `race.py` as Markdown, beside the targets."""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from report import groups, shares, table

Row = dict[str, Any]

#: The targets are for permutations of this size and more, on an H100.
LEAST_BYTES = 64_000_000
NAMES = {
    "restride": "restride",
    "reused": "view reused",
    "eager": "PyTorch",
    "compiled": "torch.compile",
    "cupy": "CuPy",
    "cutensor": "cuTENSOR",
}


def read(paths: list[Path]) -> list[Row]:
    """Where runs share a case, the later one counts."""
    rows = (row for path in paths for row in json.loads(path.read_text()))
    return list({(row["group"], row["name"]): row for row in rows}.values())


def target_table(rows: list[Row]) -> str:
    rows = [row for row in rows if row["permutation"] and row["bytes"] >= LEAST_BYTES]
    times = [row["seconds"] for row in rows if "restride" in row["seconds"]]
    leads = [seconds["eager"] / seconds["restride"] for seconds in times if "eager" in seconds]
    lines = []
    for figure, summarise, values, target in [
        (
            "share of the device copy, geometric mean",
            geometric_mean,
            shares(rows, "restride"),
            0.85,
        ),
        ("share of the device copy, worst", min, shares(rows, "restride"), 0.5),
        ("lead over eager PyTorch, geometric mean", geometric_mean, leads, 2),
    ]:
        if values:
            met = summarise(values) >= target and len(times) == len(rows)
            result = [f"{summarise(values):.3f}", "met" if met else "MISSED"]
        else:
            result = ["-", "not measured"]
        lines.append([figure, f"{len(values)} of {len(rows)}", str(target), *result])
    return table(["permutations of 64 MB and more", "cases", "target", "measured", ""], lines)


def share_table(title: str, sets: dict[str, list[Row]]) -> str:
    """Speed as a share of the device copy. Brackets count the cases where not all were done."""

    def cell(rows: list[Row], name: str) -> str:
        values = shares(rows, name)
        if not values:
            return "-"
        return f"{geometric_mean(values):.2f}" + f" ({len(values)})" * (len(values) < len(rows))

    def host_share(rows: list[Row]) -> str:
        timed = [row for row in rows if "restride" in row["seconds"]]
        values = [row["host_seconds"]["restride"] / row["seconds"]["restride"] for row in timed]
        return f"{geometric_mean(values):.0%}" if values else "-"

    lines = [
        [label, *(cell(rows, name) for name in NAMES), host_share(rows)]
        for label, rows in sets.items()
    ]
    return table([title, *NAMES.values(), "host busy"], lines)


def markdown(rows: list[Row], slowest: int = 10) -> str:
    timed = [row for row in rows if "restride" in row["seconds"] and row["bytes"] >= LEAST_BYTES]
    timed.sort(key=lambda row: shares([row], "restride"))
    problems = Counter(
        f"{NAMES[name]}: {problem}" for row in rows for name, problem in row["problems"].items()
    )
    parts = [
        f"{len(rows)} cases on {', '.join(sorted({row['device'] for row in rows}))}.",
        target_table(rows),
        "Speed as a share of the device copy: geometric means. A count in brackets means that a "
        "library did only that many cases. Where the host is busy for nearly all of restride's "
        "time, the kernel is not what holds it back.",
        share_table("group", groups(rows)),
        share_table("slowest large cases", {row["name"]: [row] for row in timed[:slowest]}),
        "\n".join(f"- {problem} ({count} cases)" for problem, count in problems.items()),
    ]
    return "\n\n".join(filter(None, parts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--slowest", type=int, default=10, help="how many cases to list")
    options = parser.parse_args()
    print(markdown(read(options.results), options.slowest))


if __name__ == "__main__":
    main()
