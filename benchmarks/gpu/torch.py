"""PyTorch, with an epoch in one CUDA graph and a fused Adam. It has the default precision."""

from collections.abc import Callable

import torch
from torch.nn import functional

from .workloads import BATCH_COUNT, LEARNING_RATE, Runner, Workload


def get_device_name() -> str:
    return torch.cuda.get_device_name()


def create_runner(workload: Workload) -> Runner | None:
    if workload.grid and workload.grid.table_size:
        return None  # it has no operator for hashed grids
    torch.backends.cudnn.benchmark = True
    levels, weights = (
        [torch.tensor(array, device="cuda") for array in arrays]
        for arrays in workload.create_weights()
    )
    kernels, biases = weights[::2], weights[1::2]
    if workload.image_size:
        kernels = [
            kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
            for kernel in kernels
        ]
    if workload.grid:
        levels = [
            level.T.reshape(1, -1, size, size).contiguous()
            for level, size in zip(levels, workload.grid.resolutions, strict=True)
        ]

    def predict(x: torch.Tensor) -> torch.Tensor:
        if levels:
            points = (2 * x - 1)[None, None]
            samples = [
                functional.grid_sample(level, points, align_corners=True) for level in levels
            ]
            x = torch.cat(samples, dim=1)[0, :, 0].T
        for index, (kernel, bias) in enumerate(zip(kernels, biases, strict=True)):
            x = x.relu() if index else x
            if workload.image_size:
                x = functional.conv2d(x, kernel, bias, padding=1)
            else:
                x = torch.addmm(bias, x, kernel)
        return x

    parameters = [tensor.requires_grad_() for tensor in (*levels, *kernels, *biases)]
    return capture_epoch(workload, predict, parameters)


def capture_epoch(
    workload: Workload,
    predict: Callable[[torch.Tensor], torch.Tensor],
    parameters: list[torch.Tensor],
) -> Runner:
    x, y = (torch.tensor(array, device="cuda") for array in workload.create_data())
    if workload.image_size:
        x, y = x.permute(0, 3, 1, 2), y.permute(0, 3, 1, 2)
    batches = list(zip(x.chunk(BATCH_COUNT), y.chunk(BATCH_COUNT), strict=True))
    optimizer = torch.optim.Adam(parameters, LEARNING_RATE, fused=True, capturable=True)

    def run_epoch() -> torch.Tensor:
        for features, targets in batches:
            optimizer.zero_grad()
            loss = functional.mse_loss(predict(features), targets)
            loss.backward()
            optimizer.step()
        return loss.detach()

    # A capture needs one eager run on a side stream. That run is then undone.
    initial = [parameter.detach().clone() for parameter in parameters]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        run_epoch()
    torch.cuda.synchronize()
    with torch.no_grad():
        for parameter, value in zip(parameters, initial, strict=True):
            parameter.copy_(value)
            for moment in optimizer.state[parameter].values():
                moment.zero_()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = run_epoch()

    # The default argument keeps the tensors alive, which the graph does not.
    def run_steps(step_count: int, _captured: object = run_epoch) -> None:
        for _ in range(step_count // BATCH_COUNT):
            graph.replay()
        torch.cuda.synchronize()

    return Runner(run_steps, loss.item)
