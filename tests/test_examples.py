"""The scripts in examples/ produce their expected results and save their images."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from tests.support.helpers import CORNERS, XOR, assert_close, flatten_weights, run_python
from tests.support.reference import Reference

EXAMPLES = Path(__file__).parents[1] / "examples"


def count_colours(path):
    with Image.open(path) as image:
        return len(image.getcolors(1 << 24))


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run_script(name):
        monkeypatch.chdir(tmp_path)
        namespace = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert count_colours(f"{name}.png") > 50
        return namespace

    return run_script


def solves_xor(model):
    outputs = model.predict(CORNERS)
    classes = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0.5
    return np.array_equal(classes, XOR)


def test_one_neuron(run_example):
    namespace = run_example("one_neuron")
    assert namespace["predictions"][0] < 0.5 < namespace["predictions"][1]
    namespace["trainer"].reset()
    reference_model = Reference(namespace["model"])
    assert_close(flatten_weights(reference_model), [0.001, 0.001, 0], 1e-9)
    costs = reference_model.fit(namespace["X"], namespace["y"], 500)
    assert_close(namespace["costs"], costs)
    assert_close(namespace["pixel"], [*flatten_weights(reference_model), costs[-1]])


def test_or(run_example):
    namespace = run_example("or_gate")
    assert namespace["predictions"].round().tolist() == [0, 1, 1, 1]
    assert np.shape(namespace["frames"]) == (100, 100, 1)


def test_xor(run_example):
    train_model = run_example("xor")["train_model"]
    assert all(solves_xor(train_model(seed)[0]) for seed in range(30))
    assert (
        0.2 < np.mean([solves_xor(train_model(seed, restarts=1)[0]) for seed in range(100)]) < 0.7
    )


@pytest.mark.parametrize(
    "optimizer", [sl.RMSprop(0.001, 0.99), sl.SGD(0.01, momentum=0.9, nesterov=True)], ids=str
)
def test_xor_with_two_outputs(run_example, optimizer):
    train_model = run_example("xor_two_outputs")["train_model"]
    for seed in range(5):
        model, history = train_model(seed, optimizer)
        assert history.loss[-1] < 0.001
        assert solves_xor(model)


def test_sine_squared(run_example):
    namespace = run_example("sine_squared")
    errors, xs = [], namespace["xs"]
    for seed in range(100):
        model = namespace["create_classic_model"](seed)
        x = np.random.default_rng(seed).uniform(0, np.pi, 10_000)
        model.trainer(x, np.sin(x) ** 2, batch_size=1).step(10_000)
        errors.append(model.evaluate(xs, np.sin(xs) ** 2))
    assert 0.001 < np.median(errors) < 0.003
    assert np.mean(np.less(errors, 0.005)) >= 0.9
    assert namespace["modern_errors"][-1] < 0.001


def test_step_by_hand(run_example):
    namespace = run_example("step_by_hand")
    assert namespace["hidden"].astype(float).round(2).tolist() == [[1.02, 0.17], [-3.0, 1.0]]
    assert namespace["output"].astype(float).round(2).tolist() == [[1.02], [-0.99]]


@pytest.fixture(params=["software", "hardware"])
def either_layout(request):
    if request.param == "hardware":
        request.getfixturevalue("as_hardware")


def test_real_tables(run_example, either_layout):
    namespace = run_example("real_tables")
    assert namespace["cancer"] >= 0.96
    assert namespace["iris"] >= 0.93


def test_convolutional_digits(run_example):
    assert run_example("convolutional_digits")["accuracy"] >= 0.965


def test_digits(run_example, either_layout):
    namespace = run_example("digits")
    assert namespace["small"].val_accuracy[-1] >= 0.96
    assert namespace["mnist"].val_accuracy[-1] >= 0.92


def test_moderngl_program(tmp_path):
    result = run_python(EXAMPLES / "moderngl_program.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    with Image.open(tmp_path / "moderngl_program.png") as image:
        original, learned = np.hsplit(np.asarray(image) / 255, 2)
    assert original.std() > 0.2
    assert abs(original - learned).mean() < 0.03


def test_gbuffer_lighting(tmp_path):
    """Only the final image is read back, and the network's error is far below its data's."""
    script = (
        "import moderngl, runpy, sys\nfrom shaderlearn import gpu\n"
        "opened = gpu.Device.__init__\n"
        "def open_and_forbid(*arguments):\n"
        "    opened(*arguments)\n"
        "    moderngl.Framebuffer.read_into = moderngl.Texture.read = None\n"
        "gpu.Device.__init__ = open_and_forbid\n"
        "runpy.run_path(sys.argv[1])"
    )
    result = run_python("-c", script, EXAMPLES / "gbuffer_lighting.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    with Image.open(tmp_path / "gbuffer_lighting.png") as image:
        noisy, learned, expected = np.hsplit(np.asarray(image) / 255, 3)
    assert expected.std() > 0.2
    assert np.mean((learned - expected) ** 2) < np.mean((noisy - expected) ** 2) / 10
