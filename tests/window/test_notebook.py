"""HTML representations, and the live view in a real Jupyter server, driven through Chromium."""

import base64
import io
import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager

import nbclient
import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import shaderlearn as sl
from shaderlearn.fields import Field
from tests.support.export_hosts import launch_chromium
from tests.support.helpers import build_small_model
from tests.support.window_driver import TIMEOUT_SECONDS, classify_colour

CELLS = [
    """import shaderlearn as sl
from shaderlearn import datasets
X, y = datasets.ten_points()
model = sl.Sequential([sl.Dense(1, "sigmoid", init=0.0)], optimizer=sl.SGD(1.0))
sl.show(model, X, y, steps=200, size=(640, 360))""",
    "print('steps', model.state.counters.step, 'at', model.optimizer.lr)",
    "sl.show(model, X, y, speed=30, size=(640, 360));",
    "model.fit(X, y, epochs=7)",
]


def test_user_text_is_escaped_and_large_images_are_downscaled():
    model = sl.Sequential([sl.Dense(1, sl.Activation("z <b ? z : z", "1.0"))])
    html = (
        model._repr_html_() + Field(model, Image.new("RGB", (4096, 64)), "a<i>.png")._repr_html_()
    )
    assert "z &lt;b ?" in html
    assert "a&lt;i&gt;.png" in html
    preview = base64.b64decode(re.search(r'base64,([^"]*)', html)[1])
    assert Image.open(io.BytesIO(preview)).size == (1024, 16)
    assert "<img" not in sl.History()._repr_html_()


def test_inline_needs_a_notebook():
    with pytest.raises(sl.ContextError, match="needs a notebook"):
        sl.show(build_small_model(), [[0, 0]], [0], inline=True)


def get_saved_frame(cell):
    (png,) = (output.data["image/png"] for output in cell.outputs if "image/png" in output.data)
    return Image.open(io.BytesIO(base64.b64decode(png)), formats=["PNG"])


def test_a_notebook_without_widget_state_contains_the_last_frame(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELLS[0])])
    nbclient.NotebookClient(notebook, timeout=TIMEOUT_SECONDS, store_widget_state=False).execute()
    assert "widgets" not in notebook.metadata
    frame = get_saved_frame(notebook.cells[0])
    assert frame.size == (640, 360)
    # The first frame is white here, because the initial weights are zero.
    assert [classify_colour(frame.getpixel((200, y))) for y in (55, 295)] == [1, 0]


@contextmanager
def start_jupyter(directory):
    """Starts a local server with no display and isolated settings, and yields its URL."""
    hidden = "DISPLAY", "WAYLAND_DISPLAY"
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    directory_variables = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "IPYTHONDIR",
    )
    environment |= dict.fromkeys(directory_variables, str(directory / "settings"))
    token = secrets.token_hex()
    options = "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser"
    options += " --LabApp.news_url= --LabApp.extension_manager=readonly"
    options += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    command = [sys.executable, "-m", "notebook", *options.split()]
    with subprocess.Popen(
        command, cwd=directory, env=environment | {"JUPYTER_TOKEN": token}
    ) as server:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not list(directory.glob("settings/jpserver-*-open.html")):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            port = json.loads(next(directory.glob("settings/jpserver-*.json")).read_text())["port"]
            yield f"http://127.0.0.1:{port}/notebooks/example.ipynb?token={token}"
        finally:
            server.terminate()


def test_the_live_view_in_a_browser(tmp_path):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    cells = list(map(nbformat.v4.new_code_cell, CELLS))
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "example.ipynb"
    )
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)

    def run_cell(index):
        cell = page.locator(".jp-CodeCell").nth(index)
        prompt = cell.locator(".jp-InputPrompt")
        before = prompt.inner_text()
        prompt.click()
        page.keyboard.press("Control+Enter")
        expect(prompt).to_have_text(re.compile(rf"^(?!{re.escape(before)})\[\d+\]"))
        return cell

    def get_step_count():
        output = run_cell(1).locator(".jp-OutputArea-output")
        expect(output).to_contain_text(" at ")
        return int(output.inner_text().split()[1])

    def get_button(cell, name):
        return cell.get_by_role("button", name=name, exact=True)

    def get_plot_top_colour(cell):
        image = Image.open(io.BytesIO(cell.locator("img").screenshot())).convert("RGB")
        return np.median(np.array(image)[70:90, 160:260], axis=(0, 1))

    def click_and_wait_for_frame(cell, name):
        before = cell.locator("img").get_attribute("src")
        get_button(cell, name).click()
        expect(cell.locator("img")).not_to_have_attribute("src", before)

    with start_jupyter(tmp_path) as url, launch_chromium() as browser:
        page = browser.new_page((1100, 1700))
        page.goto(url)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
        )
        first = run_cell(0)
        expect(get_button(first, "Run")).to_be_visible()
        expect(first.get_by_role("row").last).to_have_text("total3")
        assert classify_colour(get_plot_top_colour(first)) == 1

        click_and_wait_for_frame(first, "Reset")
        assert get_plot_top_colour(first).min() > 240
        click_and_wait_for_frame(first, "Step")
        assert get_step_count() == 1

        second = run_cell(2)
        expect(first).to_contain_text("This view has ended")
        get_button(second, "Pause").click()
        get_button(second, "Run").click()
        expect(get_button(second, "Pause")).to_be_visible()
        paused_at = get_step_count()  # which pauses it
        expect(get_button(second, "Run")).to_be_visible()
        assert get_step_count() == paused_at > 1

        history = run_cell(3)
        expect(history.get_by_role("row").first).to_have_text("epochs7")
        expect(history.get_by_alt_text("The loss curves")).to_have_js_property("naturalWidth", 480)
        second.locator(".widget-readout").fill("0.5")
        page.keyboard.press("Enter")
        get_button(second, "Step").click()
        # A cell can overtake a click.
        assert any(get_step_count() == paused_at + 8 for _ in range(50))
        expect(run_cell(1)).to_contain_text(re.compile(r"at 0\.5(?!\d)"))

        page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
        saved = nbformat.read(tmp_path / "example.ipynb", 4)
        assert "widgets" not in saved.metadata
        assert [get_saved_frame(cell).size for cell in saved.cells[::2]] == [(640, 360)] * 2
