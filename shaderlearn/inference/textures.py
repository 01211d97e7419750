"""Prediction from the caller's textures into others: a texel is a row, or an image's pixel."""

from typing import Protocol

from .. import gpu
from ..compiler.inline import Fetching
from ..compiler.ops import build_ops
from ..data.textures import Channels, parse_channels, validate_texture_count
from . import pixels
from .evaluator import Evaluator
from .limits import count_fragment_loops
from .source import WeightSource

_MODEL_SAMPLERS = 2  # the parameters and the constants


class TextureWeightSource(WeightSource, Protocol):
    @property
    def evaluator(self) -> Evaluator: ...


def predict_texture(state: TextureWeightSource, x: Channels, out_textures: object) -> None:
    out = parse_channels("out", out_textures, state.context)
    (_predict_image if state.network.takes_images else _predict_rows)(state, x, out)


def _predict_image(state: TextureWeightSource, x: Channels, out: Channels) -> None:
    network = state.network.with_input_shape((*x.size[::-1], x.count))
    if obstacle := pixels.find_obstacle(network):
        raise ValueError(f"predict_texture cannot run this model: {obstacle}. Use predict")
    for image in x, _validate_outputs(x, out, network.outputs, network.output_shape[1::-1]):
        if len(image.textures) > 1 or not "xyzw".startswith(image.lanes[0]):
            raise ValueError(
                f"{image.name} must be one texture, with its channels in order, for a model that "
                "takes images"
            )
    with state.device.make_current() as device, device.use_nearest_sampling():
        runner = state.evaluator.get_pixel_runner(network, True)
        runner.predict_texture(state.parameters, x.textures[0], out.textures[0])


def _predict_rows(state: TextureWeightSource, x: Channels, out: Channels) -> None:
    network = state.network
    out = _validate_outputs(x, out, network.outputs, x.size)
    validate_texture_count(gpu.MAX_SAMPLERS - _MODEL_SAMPLERS, x)
    iteration_count = count_fragment_loops(network)
    with state.device.make_current() as device:
        inputs = state.parameters.get_inputs() | x.get_sampler_uniforms("features")
        target = gpu.TextureTarget(device, *out.textures)
        program = device.get_program(
            "predict_texture",
            target.attachment_count,
            ops=build_ops(network, "predict"),
            code=Fetching(is_centred=False, max_rotated_groups=device.profile.max_rotated_groups),
            x_lanes=x.lanes,
            out_lanes=out.lanes,
        )
        with device.use_nearest_sampling():
            program.draw(target, target.length, inputs, iteration_count=iteration_count)


def _validate_outputs(x: Channels, out: Channels, outputs: int, size: tuple[int, ...]) -> Channels:
    if out.size != size:
        raise ValueError(f"out must be a texture of size {size}, not {out.size}")
    validate_texture_count(gpu.MAX_ATTACHMENTS, out)
    if out.count < outputs:
        raise ValueError(f"out has {out.count} channels, but the model gives {outputs}")
    names = [texture.glo for texture in out.textures]
    if len(set(names) - {texture.glo for texture in x.textures}) < len(names):
        raise ValueError("out must be another texture than those of X, and name each only once")
    return out.take_first(outputs)
