"""`shaderlearn info` and `shaderlearn demo`."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import shaderlearn as sl
from shaderlearn import gpu, plots
from shaderlearn.cli import _known_answers, _timings, main
from shaderlearn.gpu import probes


def test_info_names_the_renderer_and_its_limits(capsys):
    assert main(["info"]) == 0
    printed = capsys.readouterr().out
    assert gpu.get_device().renderer in printed
    assert re.search(r"largest texture +\d+ x \d+", printed)


def test_the_known_answers(capsys, monkeypatch):
    assert main(["info", "--check"]) == 0
    printed, device = capsys.readouterr().out, gpu.get_device()
    has_compute = device.context.version_code >= 430
    assert printed.count("\nok ") == 12 + 15 * has_compute
    assert len(re.findall(r"ok .* workgroup_\w+ plan", printed)) == 3 * has_compute
    assert device.stage == probes.select_stage(device)
    monkeypatch.setattr(_known_answers, "_check_adam", lambda: ([0.0], [1.0]))
    assert main(["info", "--check"]) == 1
    assert re.search(r"WRONG .* Adam.*: 0, not 1", capsys.readouterr().out)


def test_the_bench_divides_the_time_by_the_steps(capsys, monkeypatch):
    clock, step = [0.0], sl.Trainer.step

    def a_quarter_second_each(trainer, count):
        clock[0] += count / 4
        step(trainer, count)

    monkeypatch.setattr(sl.Trainer, "step", a_quarter_second_each)
    monkeypatch.setattr(sl.Sequential, "predict", lambda *_: clock.append(clock.pop() + 2))
    monkeypatch.setattr(_timings, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    assert main(["info", "--bench"]) == 0
    printed = capsys.readouterr().out
    assert gpu.get_device().renderer in printed
    stage_count = len(probes.list_stages(gpu.get_device()))
    steps = re.findall(r"0.25 s   250,000.0 us  (\w+) +a step of", printed)
    assert len(steps) == stage_count * len(_timings.JOBS)
    assert sum(plan.startswith("workgroup") for plan in steps) == len(steps) - len(_timings.JOBS)
    assert len(re.findall("2.00 s 2,000,000.0 us +predicting", printed)) == stage_count


def test_demo(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "demo.png")]) == 0
    cost, accuracy = re.search(
        r"cost ([\d.]+), accuracy ([\d.]+)%", capsys.readouterr().out
    ).groups()
    assert float(cost) < 0.05
    assert float(accuracy) > 97
    with Image.open(tmp_path / "demo.png") as image:
        field = np.asarray(image)[:, :480].reshape(-1, 1, 3)
    tints = (255 + plots.PALETTE[:3]) / 2
    assert ((abs(field - tints).max(axis=2) < 4).mean(axis=0) > 0.1).all()


@pytest.mark.parametrize("name", ["missing/demo.png", "demo.txt"])
def test_a_bad_image_name_is_one_line_before_any_training(tmp_path, capsys, name):
    assert main(["demo", "-o", str(tmp_path / name)]) == 1
    printed = capsys.readouterr()
    assert (printed.out, len(printed.err.splitlines())) == ("", 1)
