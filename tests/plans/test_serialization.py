"""A recorded step is data: after a JSON round trip, an independent executor reproduces it."""

import json
from unittest import mock

import moderngl
import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.gpu.commands import Call
from shaderlearn.gpu.serialization import serialize_commands
from tests.support.helpers import build_model, force_plan, sample_problem


def execute_step(device, step):
    """Uses only `step`, moderngl and layer attachment. Returns the last command's target."""
    context, textures, framebuffers = device.context, [], []
    for buffer in step["buffers"]:
        size, count = (buffer["width"], buffer["height"]), buffer["attachment_count"]
        if buffer["is_table"]:
            contents = [np.resize(np.float32(c), (*size, 4)) for c in buffer["contents"]]
            textures.append([context.texture(size, 4, array, dtype="f4") for array in contents])
            framebuffers.append(context.framebuffer(textures[-1]))
        else:
            textures.append([context.texture_array((*size, count), 4, dtype="f4")])
            framebuffers.append(context.framebuffer([device.placeholder_texture] * count))
            framebuffers[-1].use()
            for layer in range(count):
                device.functions.attach_layer(layer, textures[-1][0], layer)
        framebuffers[-1].viewport = 0, 0, 2 * size[0], 2 * size[1]
        framebuffers[-1].scissor = 0, 0, *size
        for texture in textures[-1]:
            texture.filter = moderngl.NEAREST, moderngl.NEAREST
    programs = [context.program(entry["vertex"], entry["fragment"]) for entry in step["programs"]]
    for command in step["commands"]:
        program = programs[command["program"]]
        for unit, (name, source) in enumerate(command["textures"].items()):
            textures[source["buffer"]][source["attachment"]].use(unit)
            program[name].value = unit
        for name, components in command["uniforms"].items():
            program[name].write(np.array(components, program[name].fmt[-1]))
        framebuffers[command["target"]].use()
        context.vertex_array(program, []).render(moderngl.TRIANGLES, 3)
    return np.frombuffer(textures[command["target"]][0].read(), np.float32).reshape(-1, 4)


@pytest.mark.parametrize("plan_name", ["resident", "reduced", "fused", "layered"])
def test_a_serialized_step_gives_the_same_weights(own_context, plan_name):
    model = build_model([sl.Dense(3, "tanh"), sl.Dense(1)], 2, "mse", "adam", context=own_context)
    with force_plan(plan_name):
        trainer = model.trainer(*sample_problem(20, 2), 8, shuffle=True)
    trainer.step(4)  # records the next step, and makes the moments nonzero
    device, steps, run = model.state.device, [], gpu.Replay.run

    def serialize_and_run(replay):
        with mock.patch.object(gpu.Replay, "run", run):
            steps.append(json.dumps(serialize_commands(replay.commands), allow_nan=False))
        run(replay)

    before = model.state.sync().arrays[0]
    with mock.patch.object(gpu.Replay, "run", serialize_and_run):
        trainer.step()
    expected = model.state.sync().arrays[0]
    step = json.loads(steps[-1])
    with device.make_current():
        actual = execute_step(device, step)[: len(expected)]
    assert not np.array_equal(before, expected)
    np.testing.assert_array_equal(actual, expected)
    assert {name for command in step["commands"] for name in command["variables"]} == {"counters"}


def test_the_executor_runs_any_command_type():
    set_state, launch = mock.Mock(), mock.Mock()

    class Dispatch:
        def build_calls(self):
            return iter([Call(set_state, "state", 1), Call(launch)])

    with gpu.get_device().make_current() as device:
        replay = device.record(lambda: device.submit(Dispatch()))
        assert launch.call_count == 0
        for _ in range(3):
            replay.run()
        with pytest.raises(ValueError, match="fragment stage"):
            serialize_commands(replay.commands)
    assert (set_state.call_count, launch.call_count) == (1, 3)
