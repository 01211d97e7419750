"""shaderlearn, in the stage that SHADERLEARN_STAGE names."""

import shaderlearn as sl
from shaderlearn import gpu

from .workloads import LEARNING_RATE, Runner, Workload


def get_device_name() -> str:
    return gpu.get_device().renderer


def create_model(workload: Workload) -> sl.Sequential:
    *hidden, output_count = workload.widths[1:]
    create_layer = sl.Conv2D if workload.image_size else sl.Dense
    layers = [create_layer(width, activation="relu") for width in hidden]
    layers.append(create_layer(output_count))
    if grid := workload.grid:
        layers.insert(0, sl.Grid(*grid[:4], table_size=grid.table_size))
    model = sl.Sequential(layers, "mse", sl.Adam(LEARNING_RATE), seed=0).build(workload.widths[0])
    levels, weights = workload.create_weights()
    model.set_weights(levels + weights)
    return model


def create_runner(workload: Workload) -> Runner:
    trainer = create_model(workload).trainer(*workload.create_data(), workload.batch_size)

    def run_steps(step_count: int) -> None:
        with gpu.get_device().make_current() as device:
            trainer.step(step_count)
            device.context.finish()

    return Runner(run_steps, lambda: trainer.cost, plan=trainer.plan)
