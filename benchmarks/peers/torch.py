"""PyTorch with fused Adam, on plain tensors: modules would only add overhead."""

import torch
from torch.nn import functional


def compute_logits(work, weights, x):
    for index in range(0, len(weights), 2):
        x = torch.addmm(
            weights[index + 1], getattr(torch, work.activation)(x) if index else x, weights[index]
        )
    return x


def train(work, x, y, device="cpu", graphed=False):
    binary = work.widths[-1] == 1
    loss = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy

    def run():
        weights = [
            torch.tensor(array, device=device, requires_grad=True)
            for array in work.initialize_weights()
        ]
        adam = torch.optim.Adam(weights, work.rate, fused=True, capturable=graphed)
        inputs, labels = torch.from_numpy(x).to(device), torch.from_numpy(y).to(device)
        labels = labels[:, None].float() if binary else labels
        batches = list(zip(inputs.split(work.batch), labels.split(work.batch), strict=True))

        def epoch():
            for batch, targets in batches:
                adam.zero_grad()
                loss(compute_logits(work, weights, batch), targets).backward()
                adam.step()

        (_replay if graphed else _repeat)(epoch, work.epochs)
        return [array.detach().cpu().numpy() for array in weights]

    return run


def predict(work, x, y, device="cpu", chunk=None):
    weights = [torch.tensor(array, device=device) for array in work.initialize_weights()]

    @torch.inference_mode()
    def run():
        chunks = torch.from_numpy(x).to(device).split(chunk or len(x))
        outputs = [compute_logits(work, weights, chunk_rows).softmax(1) for chunk_rows in chunks]
        return (torch.cat(outputs) if chunk else outputs[0]).cpu().numpy()

    return run


def _apply_convolutions(weights, x):
    """Channels last, as the data has them, is also PyTorch's quickest order."""
    x = x.permute(0, 3, 1, 2)
    for index in range(0, len(weights), 2):
        kernel = weights[index].permute(3, 2, 0, 1)
        x = functional.conv2d(x.relu() if index else x, kernel, weights[index + 1], padding=1)
    return x.permute(0, 2, 3, 1)


def train_filter(work, x, y, device="cpu"):
    def run():
        weights = [
            torch.tensor(array, device=device, requires_grad=True)
            for array in work.initialize_weights()
        ]
        adam = torch.optim.Adam(weights, work.rate, fused=True)
        batches = [torch.from_numpy(array).to(device).split(work.batch) for array in (x, y)]
        for batch, targets in list(zip(*batches, strict=True)) * work.epochs:
            adam.zero_grad()
            functional.mse_loss(_apply_convolutions(weights, batch), targets).backward()
            adam.step()
        return [array.detach().cpu().numpy() for array in weights]

    return run


def apply_filter(work, x, y, device="cpu"):
    weights = [torch.tensor(array, device=device) for array in work.initialize_weights()]
    return torch.inference_mode()(
        lambda: _apply_convolutions(weights, torch.from_numpy(x).to(device)).cpu().numpy()
    )


def _repeat(epoch, count):
    for _ in range(count):
        epoch()


def _replay(epoch, count):
    """One epoch warms up on a side stream; the rest replay a CUDA graph of an epoch."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        epoch()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        epoch()
    _repeat(graph.replay, count - 1)
