"""Tables for the terminal, and line charts."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean

from benchmarks.cost.bench import Row

COLOURS = ("#0b6bcb", "#c2570c")


def where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def total(rows: Iterable[Row], *keys: str) -> int:
    return sum(row[key] for row in rows for key in keys)


def average(rows: Iterable[Row], key: str, digits: int = 0) -> str:
    return f"{mean(row[key] for row in rows):,.{digits}f}"


def share(rows: Sequence[Row], key: str) -> str:
    return f"{sum(bool(row.get(key)) for row in rows)}/{len(rows)}"


def progress(label: str, row: Row) -> None:
    print(f"  {label}: {row['id']}, {row['seconds']:.1f} s", file=sys.stderr)


def print_table(rows: Iterable[Mapping[str, object]]) -> None:
    first, *others = rows
    lines = [first, ["---"] * len(first), *(row.values() for row in (first, *others))]
    print()
    for line in lines:
        cells = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in line)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def draw(
    path: Path, title: str, x_label: str, panels: Mapping[str, Mapping[str, Sequence[int]]]
) -> None:
    """Panels side by side, each with the same two named lines."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(5 + 2 * len(panels), 3.8), layout="constrained")
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (name, lines) in zip(all_axes, panels.items(), strict=True):
        highest = max(values[-1] for values in lines.values())
        for colour, dashes, (label, values) in zip(
            COLOURS, ("-", "--"), lines.items(), strict=True
        ):
            axes.plot(range(1, len(values) + 1), values, dashes, color=colour, label=label)
            side = "bottom" if values[-1] == highest else "top"
            axes.text(len(values), values[-1], f" {values[-1]:,}", color=colour, va=side)
        axes.set(title=name, xlabel=x_label, ylim=(0, 1.1 * axes.get_ylim()[1]))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    all_axes[0].legend(frameon=False, loc="upper left")
    figure.suptitle(title)
    figure.savefig(path, dpi=120)
    print(f"Chart: {path}", file=sys.stderr)
