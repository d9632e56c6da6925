#!/usr/bin/env python3
"""Prints the scoreboard's JSON as Markdown tables, one set per file, and draws its chart."""

import argparse
import json
import math
from html import escape
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]

#: Each contender's name in print, and its colour, from a palette that suits colour-blind readers.
LIBRARIES = {
    "restride": ("restride", "#d55e00"),
    "numpy": ("NumPy", "#0072b2"),
    "torch": ("PyTorch", "#56b4e9"),
    "xla": ("XLA", "#009e73"),
    "opencv": ("OpenCV", "#cc79a7"),
    "hptt": ("HPTT", "#8c8c8c"),
}


def groups(rows: list[Row]) -> dict[str, list[Row]]:
    return {row["group"]: [r for r in rows if r["group"] == row["group"]] for row in rows}


def present(rows: list[Row]) -> list[str]:
    return [name for name in LIBRARIES if shares(rows, name)]


def shares(rows: list[Row], name: str) -> list[float]:
    """A library's speed as a share of the plain copy, on the cases that it can do."""
    times = (row["seconds"] for row in rows)
    return [seconds["copy"] / seconds[name] for seconds in times if seconds.get(name)]


def threads(rows: list[Row]) -> str:
    return "1 thread" if rows[0]["threads"] == 1 else f"{rows[0]['threads']} threads"


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *lines))


def group_table(rows: list[Row]) -> str:
    def share(rows: list[Row], name: str) -> str:
        values = shares(rows, name)
        count = f" ({len(values)})" if len(values) < len(rows) else ""
        return f"{geometric_mean(values):.2f}{count}" if values else "-"

    def line(group: str, rows: list[Row]) -> list[str]:
        leads = [row["lead"] for row in rows if row["lead"]]
        lead = [f"{geometric_mean(leads):.2f}", f"{min(leads):.2f}"] if leads else ["-", "-"]
        return [group, str(len(rows)), *(share(rows, name) for name in names), *lead]

    names = present(rows)
    header = ["group", "cases", *(LIBRARIES[name][0] for name in names), "lead", "worst lead"]
    return table(header, [line(*group) for group in groups(rows).items()])


def case_table(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        times = (row["seconds"].get(name) for name in ("copy", *names))
        cells = [f"{seconds * 1e3:.3g}" if seconds else "-" for seconds in times]
        lead = f"{row['lead']:.2f}" if row["lead"] else "-"
        return [f"{row['group']}/{row['name']}", *cells, f"{row['of_copy']:.2f}", lead]

    names = present(rows)
    header = ["case", "copy", *(LIBRARIES[name][0] for name in names), "of_copy", "lead"]
    return table(header, [line(row) for row in rows])


def markdown(rows: list[Row], every_case: bool) -> str:
    parts = [
        f"### On {threads(rows)}",
        "Speed as a share of the plain copy, and restride's lead over the fastest peer of each "
        "case: geometric means. A count in brackets means that a library can do only that many.",
        group_table(rows),
    ]
    if every_case:
        parts += ["Every case, in milliseconds:", case_table(rows)]
    elif losses := [row for row in rows if row["lead"] and row["lead"] < 1]:
        parts += ["The cases that a peer wins, in milliseconds:", case_table(losses)]
    return "\n\n".join(parts)


def chart(rows: list[Row]) -> str:
    """One cluster of bars per group: each library's speed as a share of the plain copy."""
    names, left, top, bottom, bar, gap = present(rows), 48, 64, 300, 11, 22
    means = {
        group: [geometric_mean(shares(rows, name)) if shares(rows, name) else 0 for name in names]
        for group, rows in groups(rows).items()
    }
    ceiling = math.ceil(4 * max(1, *(max(values) for values in means.values()))) / 4
    cluster = max(len(names) * bar + gap, 72)
    width = max(left + cluster * len(means), left + 90 * len(names), 480) + 16

    def y(share: float) -> float:
        return round(bottom - (bottom - top) * share / ceiling, 1)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def box(x: float, y: float, width: float, height: float, colour: str) -> str:
        return f'<rect x="{x}" y="{y}" width="{width}" height="{height:.1f}" fill="{colour}"/>'

    shapes = [
        box(0, 0, width, bottom + 32, "white"),
        text(left, 20, f"Speed as a share of a plain copy, on {threads(rows)} (higher is better)"),
    ]
    for place, name in enumerate(names):
        label, colour = LIBRARIES[name]
        shapes += [
            box(left + 90 * place, 34, 11, 11, colour),
            text(left + 90 * place + 16, 44, label),
        ]
    for tick in range(5):
        share = ceiling * tick / 4
        shapes.append(box(left, y(share), width - left - 16, 1, "#ddd"))
        shapes.append(text(left - 6, y(share) + 4, f"{share:.2f}", "end"))
    for place, (group, values) in enumerate(means.items()):
        middle = left + cluster * (place + 0.5)
        shapes.append(text(middle, bottom + 20, group, "middle"))
        for slot, (name, share) in enumerate(zip(names, values, strict=True)):
            x = middle + (slot - len(names) / 2) * bar
            shapes.append(box(x, y(share), bar - 1, bottom - y(share), LIBRARIES[name][1]))
    size = f'width="{width}" height="{bottom + 32}" viewBox="0 0 {width} {bottom + 32}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="from scoreboard.py --json")
    parser.add_argument("--every-case", action="store_true", help="list all cases, not only losses")
    parser.add_argument("--svg", type=Path, help="draw the first file's chart here")
    options = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in options.results]
    print("\n\n".join(markdown(rows, options.every_case) for rows in runs))
    if options.svg:
        options.svg.write_text(chart(runs[0]))


if __name__ == "__main__":
    main()
