"""A model inside the caller's own moderngl program."""

import ctypes
import gc
from unittest import mock

import moderngl
import numpy as np
import pytest

import shaderlearn as sl
from shaderlearn.plans.fragment import resident
from tests.support.helpers import (
    assert_close,
    assert_trains_like_reference,
    build_model,
    build_small_model,
    flatten_weights,
    forbid_readback,
    sample_problem,
)
from tests.support.live_programs import FRAGMENT, PIXELS, VERTEX, as_texture

FRAMEBUFFER, VIEWPORT, SCISSOR_BOX, POLYGON_MODE, COLOUR_MASK = 0x8CA6, 0xBA2, 0xC10, 0xB40, 0xC23
SWITCHES = 0xBE2, 0xB44, 0xB71, 0xC11  # blending, culling, depth test, scissor test
TEXTURE0, BOUND_TEXTURE = 0x84C0, 0x8069


@pytest.mark.parametrize(
    "layers",
    [
        [sl.Dense(3)],
        [sl.Standardize(), sl.FourierFeatures(3), sl.Dense(5, "gelu"), sl.Dense(3, bias=False)],
        [sl.Dense(40, "tanh"), sl.Dropout(0.1), sl.Dense(21, "softmax"), sl.Dense(3, "softmax")],
    ],
)
def test_the_callers_shader_follows_the_model(own_context, layers):
    model = build_model(layers, 2, "mse", context=own_context)
    trainer = model.trainer(*sample_problem(20, 2, 3))
    function = model.live_function("net")
    program = own_context.program(VERTEX, "#version 330 core\n" + function.source + FRAGMENT)
    image = own_context.texture((8, 8), 4, dtype="f4")
    own_context.framebuffer([image]).use()
    for _ in range(3):
        trainer.step(5)
        function.bind(program)
        own_context.vertex_array(program, []).render(vertices=3)
        drawn = np.frombuffer(image.read(), np.float32).reshape(-1, 4)
        assert_close(drawn[:, :3], model.predict(PIXELS))


def run_logged_steps(trainer, model, steps):
    """Takes the steps, and gives each batch's loss and accuracy, weighted by its rows."""
    state, dataset = model.state, trainer.dataset
    with state.device.make_current(), mock.patch.object(resident, "_MAX_PERIOD_STEPS", 1):
        terms = trainer.activate().run_logged(state.parameters, dataset, state.optimizer, steps)
    return terms * trainer.steps_per_epoch


@pytest.mark.parametrize("labels", ["targets", "indices", "one-hot"])
def test_textures_as_data(own_context, plan, labels):
    loss = "mse" if labels == "targets" else "categorical_crossentropy"
    x, y = sample_problem(35, 3, 2, loss)
    x, y = x.astype(np.float32), np.eye(2)[y] if labels == "one-hot" else y
    models = [
        build_model([sl.Standardize(), sl.Dense(2, "softmax")], 3, loss, context=own_context)
        for _ in range(2)
    ]
    from_arrays, _ = (model.trainer(x, y, 8, shuffle=True) for model in models)
    from_arrays.add_data(x, y)
    expected = run_logged_steps(from_arrays, models[0], 20)

    textures = as_texture(own_context, x), as_texture(own_context, y)
    with forbid_readback():
        trainer = models[1].trainer(*textures, 8, shuffle=True)
        trainer.add_data(*textures)
        trainer.step(10)
    assert_close(run_logged_steps(trainer, models[1], 10), expected[10:])
    assert_close(flatten_weights(models[1]), flatten_weights(models[0]))


def test_prediction_into_a_texture(own_context):
    model = build_model([sl.Dense(5, "relu"), sl.Dense(3)], 2, context=own_context)
    x, y = sample_problem(35, 2, 3)
    features, out = as_texture(own_context, x), as_texture(own_context, np.zeros((35, 4)))
    with forbid_readback():
        model.trainer(features, as_texture(own_context, y)).step(3)
        model.predict_texture(features, out)
    drawn = np.frombuffer(out.read(), np.float32).reshape(35, 4)
    assert_close(drawn, np.column_stack([model.predict(x), np.ones(35)]))


def test_invalid_textures_are_rejected(own_context):
    x = as_texture(own_context, np.zeros((35, 2)))
    model = sl.Sequential([sl.Dense(2)], context=own_context)
    scaled = sl.Sequential([sl.Standardize(), sl.Dense(2)], context=own_context)
    for call, message in [
        (lambda: sl.Sequential([sl.Dense(2)]).trainer(x, x), "another context"),
        (lambda: model.trainer(x, as_texture(own_context, np.zeros((4, 2)), (2, 2))), "size"),
        (lambda: model.trainer(x, own_context.texture((7, 5), 2, dtype="i4")), "floats"),
        (lambda: model.trainer(x, as_texture(own_context, np.zeros(35))), "1 columns"),
        (lambda: model.predict_texture(x, x), "another texture"),
        (lambda: scaled.trainer(x, x), "Standardize"),
        (lambda: model.live_function("f(){}"), "letters"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_callers_state_is_left_as_it_was(own_context, plan):
    gl = ctypes.CDLL("libGL.so.1")

    def read_gl_state():
        actual = []
        for name in FRAMEBUFFER, VIEWPORT, SCISSOR_BOX, POLYGON_MODE, COLOUR_MASK, *SWITCHES:
            gl.glGetIntegerv(name, values := (ctypes.c_int * 4)())
            actual.append(list(values))
        for unit in range(15):
            gl.glActiveTexture(TEXTURE0 + unit)
            gl.glGetIntegerv(BOUND_TEXTURE, values := (ctypes.c_int * 4)())
            actual.append(values[0])
        return actual, own_context.fbo

    target = own_context.simple_framebuffer((9, 9))
    target.viewport, target.scissor = (1, 2, 3, 4), (2, 2, 5, 5)
    target.color_mask = True, False, True, False
    target.use()
    own_context.enable(moderngl.BLEND | moderngl.CULL_FACE | moderngl.DEPTH_TEST)
    own_context.cull_face, own_context.wireframe = "front", True
    for unit in range(15):
        own_context.texture((1, 1), 4).use(unit)

    before, (x, y) = read_gl_state(), sample_problem(10, 2)
    for context in own_context, None:
        model = build_small_model(context=context)
        reference = assert_trains_like_reference(model, x, y)
        assert_close(model.predict(x), reference.predict(x))
        assert read_gl_state() == before


def test_inputs_far_from_zero_give_the_same_on_every_path(own_context):
    x, y = sample_problem(35, 2)
    x = (1e6 + 0.2 * x).astype(np.float32)
    layers = [sl.Standardize(), sl.Dense(3, "tanh"), sl.Dense(1)]
    model, reference = (
        build_model(layers, 2, optimizer=sl.SGD(0.1), context=own_context) for _ in range(2)
    )
    reference.fit(x, y, 2, None)
    model.scaling = reference.scaling
    features, out = as_texture(own_context, x), as_texture(own_context, y)
    model.trainer(features, out).step(2)
    assert_close(flatten_weights(model), flatten_weights(reference))
    model.predict_texture(features, out)
    assert_close(np.frombuffer(out.read(), np.float32), model.predict(x)[:, 0])


@pytest.mark.parametrize(("classes", "dtype", "one"), [(3, "f1", 1), (2, "f1", 255), (3, "nu2", 1)])
def test_class_indices_in_a_normalised_texture(own_context, classes, dtype, one):
    x, y = sample_problem(35, 2, classes, "categorical_crossentropy")
    labels = own_context.texture((7, 5), 1, (one * y).astype(f"u{dtype[-1]}"), dtype=dtype)
    model, reference = (
        build_model([sl.Dense(classes, "softmax")], 2, context=own_context) for _ in range(2)
    )
    model.trainer(as_texture(own_context, x), labels).step(3)
    reference.trainer(x, y).step(3)
    assert_close(flatten_weights(model), flatten_weights(reference))


@pytest.mark.parametrize("index", [3, -1, 0.5, np.nan])
def test_a_class_index_out_of_range_is_an_error_at_the_next_read(own_context, index):
    model = build_model([sl.Dense(3, "softmax")], 2, context=own_context)
    before, labels = flatten_weights(model), as_texture(own_context, [index, *[1] * 34])
    model.trainer(as_texture(own_context, np.ones((35, 2))), labels).step(3)
    with pytest.raises(sl.DivergedError, match="class index out of range"):
        model.get_weights()
    assert flatten_weights(model).tolist() == before.tolist()


@pytest.mark.parametrize("mode", ["context_gc", "auto"])
def test_the_callers_garbage_collection(own_context, mode):
    own_context.gc_mode = mode
    for _ in range(3):
        model = build_small_model(context=own_context)
        assert_trains_like_reference(model, *sample_problem(10, 2))
        gc.collect()
        own_context.gc()
    own_context.gc_mode = None


def test_two_live_functions_share_a_shader(own_context):
    first, second = (
        build_model([sl.Dense(n, "tanh"), sl.Dense(3)], 2, context=own_context) for n in (5, 70)
    )
    functions = first.live_function("other"), second.live_function("net")
    source = "#version 330 core\n" + "".join(function.source for function in functions) + FRAGMENT
    program, image = (
        own_context.program(VERTEX, source),
        own_context.texture((8, 8), 4, dtype="f4"),
    )
    own_context.framebuffer([image]).use()
    for unit, function in zip((8, 10), functions, strict=True):
        function.bind(program, unit)
    own_context.vertex_array(program, []).render(vertices=3)
    assert_close(
        np.frombuffer(image.read(), np.float32).reshape(-1, 4)[:, :3], second.predict(PIXELS)
    )
