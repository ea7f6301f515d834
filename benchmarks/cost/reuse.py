"""The answerable questions in order and then their near misses, with and without memory."""

from itertools import accumulate

from benchmarks.cost.bench import Bench, Row
from benchmarks.cost.report import draw, print_table, progress, share, total, where
from sleuth import Agent

ARMS = {"With memory": True, "Without memory": False}
MEASURES = {
    "Searches": ("searches",),
    "Downloads": ("downloads",),
    "Prompt tokens": ("prompt_tokens", "upkeep_tokens"),
}


def run(bench: Bench) -> list[Row]:
    questions = bench.answerable[: bench.options.limit]
    near_misses = [question.near_miss for question in questions if question.near_miss]
    sets = {"In order": questions, "Near misses": near_misses}
    rows: list[Row] = []
    for arm, memory in ARMS.items():
        agent = Agent(**bench.settings())
        for name, members in sets.items():
            with agent:  # Closing it ends OAMP's work on this set. The memory stays.
                for question in members:
                    row = bench.ask(agent, question, memory=memory)
                    rows.append(row | {"arm": arm, "set": name})
                    progress(arm, row)
            bench.add_late_upkeep(rows[-1])
    _report(bench, rows, [name for name, members in sets.items() if members])
    return rows


def _report(bench: Bench, rows: list[Row], sets: list[str]) -> None:
    groups = {(name, arm): where(rows, set=name, arm=arm) for name in sets for arm in ARMS}
    print_table(
        {"Questions": name, "Run": arm}
        | {measure: total(group, *keys) for measure, keys in MEASURES.items()}
        | {
            "Of which OAMP's": total(group, "upkeep_tokens"),
            "Model calls": total(group, "calls", "upkeep_calls"),
            "Right" if bench.is_real else "Answer in the writer's sources": share(group, "right"),
        }
        for (name, arm), group in groups.items()
    )
    on, off = (groups["In order", arm] for arm in ARMS)
    changes = [
        f"{measure.lower()} by {total(on, *keys) / total(off, *keys) - 1:+.0%}"
        for measure, keys in MEASURES.items()
        if total(off, *keys)
    ]
    print(f"Totals. In order, memory changes {', '.join(changes)}.")
    if lost := [
        remembering["id"]
        for remembering, fresh in zip(*(where(rows, arm=arm) for arm in ARMS), strict=True)
        if fresh["right"] and not remembering["right"]
    ]:
        print(f"Right only without memory: {', '.join(lost)}.")

    panels = {
        measure: {
            arm: list(accumulate(total([row], *keys) for row in groups["In order", arm]))
            for arm in ARMS
        }
        for measure, keys in MEASURES.items()
    }
    title = f"Cumulative cost of {len(on)} questions, asked in order ({bench.kind} model)"
    draw(bench.chart("reuse"), title, "Questions asked", panels)
