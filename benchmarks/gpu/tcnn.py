"""tiny-cuda-nn's PyTorch bindings, in a CUDA graph. It has half precision and no biases."""

import tinycudann

from .torch import capture_epoch, get_device_name
from .workloads import Runner, Workload

__all__ = ["create_runner", "get_device_name"]


def create_runner(workload: Workload) -> Runner | None:
    input_count, *hidden, output_count = workload.widths
    if workload.image_size or hidden[0] % 16:
        return None
    network = {
        "otype": "FullyFusedMLP" if hidden[0] <= 128 else "CutlassMLP",
        "activation": "ReLU",
        "output_activation": "None",
        "n_neurons": hidden[0],
        "n_hidden_layers": len(hidden),
    }
    encoding = {"otype": "Identity"}
    if grid := workload.grid:
        encoding = {
            "otype": "Grid",
            "type": "Hash" if grid.table_size else "Dense",
            "n_levels": grid.levels,
            "n_features_per_level": grid.features,
            "base_resolution": grid.coarsest,
            "per_level_scale": (grid.finest / grid.coarsest) ** (1 / (grid.levels - 1)),
        }
        if grid.table_size:
            encoding["log2_hashmap_size"] = grid.table_size.bit_length() - 1
    model = tinycudann.NetworkWithInputEncoding(input_count, output_count, encoding, network)
    return capture_epoch(workload, lambda x: model(x).float(), list(model.parameters()))
