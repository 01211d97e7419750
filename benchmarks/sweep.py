"""Times every plan over widths and batches, to show discontinuities in plan selection."""

import math
from dataclasses import replace

from shaderlearn import Trainer, plans

from .peers.ours import create_model
from .timing import format_duration, measure_warm_seconds, print_table
from .workloads import Workload

SHAPES = [(2, 1), (30, 1), (2, 4, 1), (4, 8, 3), (2, 12, 12, 1), (2, 17, 17, 1)]
SHAPES += [(2, 18, 18, 1), (2, 25, 25, 1), (2, 26, 26, 1), (2, 48, 48, 1)]
BATCHES = [1, 8, 32, 128, 512, 2048, 8192, 32_768]


def measure_cell(work: Workload) -> str:
    model, times = create_model(work), {}
    examples = model.intake.parse_examples(*work.generate_data())
    selected = Trainer(model.state, examples, work.batch, shuffle=True).active_plan
    for plan in plans.PLANS:
        if plan.is_supported(
            selected.device, selected.workload, selected.optimizer_variant, selected.batch_size
        ):
            trainer = Trainer(model.state, examples, work.batch, shuffle=True, plan=plan)
            steps = math.ceil(0.01 / trainer.active_plan.step_seconds)
            seconds = measure_warm_seconds(
                lambda trainer=trainer, n=steps: (trainer.step(n), trainer.cost), 0.1
            )
            times[trainer.plan] = seconds / steps
    selected = selected.name
    best = min(times, key=times.get)
    slowdown = times[selected] / times[best]
    return f"{format_duration(times[selected])} {selected}" + f" (**{best} {slowdown:.1f}x**)" * (
        slowdown > 1.3
    )


def main() -> None:
    print("A shuffled step under the selected plan, and any plan that is over 1.3 times faster:\n")
    rows = []
    for widths in SHAPES:
        work = Workload("", "train", widths, max(BATCHES) * 2, rate=0.001)
        cells = [measure_cell(replace(work, batch=batch)) for batch in BATCHES]
        rows.append(["-".join(map(str, widths)), *cells])
    print_table(["Batch", *map(str, BATCHES)], rows)


if __name__ == "__main__":
    main()
