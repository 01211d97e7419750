"""The live view in a notebook cell: frames rendered offscreen, below a row of widgets."""

import asyncio
import base64
import io
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from PIL import Image

from .. import extras
from ..gpu.canvas import ImageSurface
from .dashboard import Dashboard
from .playground import Playground
from .scheduler import SPEEDS, format_speed
from .setup import Setup

with extras.require_extra("notebook"):
    import ipywidgets  # type: ignore[import-untyped]
    from IPython.display import DisplayHandle, display

_TICK_SECONDS, _FRAME_SECONDS = 0.02, 0.1  # between training iterations, and between frames
_CONTROLS_FALLBACK = "Run this cell to show the training controls."


class LiveCell:
    """Trains in the kernel's event loop, so it never runs concurrently with a cell."""

    #: At most one instance is live, so rerunning a cell leaves no hidden training task.
    _instance: ClassVar[LiveCell | None] = None

    def __init__(self, shell: Any, setup: Setup, size: tuple[int, int], steps: int | None) -> None:
        if LiveCell._instance:
            LiveCell._instance.close()
        # Widget callbacks may run on another thread, so they only enqueue commands.
        self._commands: deque[Callable[[], object]] = deque()
        self._tick_time, self._draw_time, self._is_stale = time.perf_counter(), -math.inf, True
        self._device, context = setup.model.state.device, setup.model.state.context
        with self._device.make_current(), ExitStack() as cleanup:
            self._playground = cleanup.enter_context(closing(Playground(setup, context, steps)))
            dashboard = Dashboard(self._device, self._playground, False, has_controls=False)
            self._dashboard = cleanup.enter_context(closing(dashboard))
            self._surface = ImageSurface(self._device, size)
            # ImGui measures text on its first frame.
            self._dashboard.draw(self._surface, _FRAME_SECONDS)
            self._create_controls()
            # An ordinary output is saved with the notebook, which a widget's content is not.
            self._output: Any = DisplayHandle()  # type: ignore[no-untyped-call]
            shell.events.register("pre_run_cell", self._pause_for_cell)
            cleanup.callback(shell.events.unregister, "pre_run_cell", self._pause_for_cell)
            self._cleanup = cleanup.pop_all()
        LiveCell._instance = self

    def start(self, is_blocking: bool) -> None:
        """If `is_blocking`, returns only once training has paused."""
        try:
            controls = self._controls._repr_mimebundle_() | {"text/plain": _CONTROLS_FALLBACK}
            display(controls, raw=True)  # type: ignore[no-untyped-call]
            self._output.display({"text/plain": "Starting..."}, raw=True)
            self._run_iteration()
            while is_blocking and not self._playground.is_paused:
                time.sleep(self._run_iteration())
            self._task = asyncio.get_running_loop().create_task(self._train_in_background())
        except BaseException:
            self.close()
            raise

    def close(self, reason: str = "This view has ended. Run its cell to go on.") -> None:
        """The last frame stays in the cell's output."""
        LiveCell._instance = None
        self._controls.children = [ipywidgets.Label(reason)]
        with self._device.make_current():
            self._cleanup.close()

    async def _train_in_background(self) -> None:
        try:
            while LiveCell._instance is self:
                await asyncio.sleep(self._run_iteration())
        except Exception as error:  # no cell is running, so no traceback would be seen
            self.close(f"This view has failed: {error!r}")

    def _run_iteration(self) -> float:
        """Runs one iteration, and returns the delay in seconds before the next."""
        playground, now = self._playground, time.perf_counter()
        elapsed, self._tick_time = now - self._tick_time, now
        self._is_stale |= bool(self._commands) or not playground.is_paused
        if not self._is_stale:
            return _FRAME_SECONDS
        with self._device.make_current():
            while self._commands:
                with playground.report_errors():
                    self._commands.popleft()()
            playground.advance_frame(elapsed, 0.0)
            if playground.is_paused or now - self._draw_time > _FRAME_SECONDS:
                self._draw_frame()
        return max(0.001, now + _TICK_SECONDS - time.perf_counter())

    def _draw_frame(self) -> None:
        self._dashboard.draw(self._surface, _FRAME_SECONDS)
        content = io.BytesIO()
        Image.fromarray(self._surface.read_rgb()).save(content, "PNG", compress_level=1)
        bundle = {"image/png": base64.b64encode(content.getvalue()).decode()}
        # An explicit size keeps the page from reflowing while the browser decodes each frame.
        width, height = self._surface.size
        metadata = {"image/png": {"width": width, "height": height}}
        self._output.update(bundle, metadata=metadata, raw=True)
        self._pause_button.description = "Run" if self._playground.is_paused else "Pause"
        self._draw_time, self._is_stale = time.perf_counter(), False

    def _pause_for_cell(self, _: object) -> None:
        """Pauses before another cell runs, because that cell may read or modify the model."""
        self._playground.is_paused = True
        self._commands.append(self._playground.run.accept_model_edit)

    def _create_controls(self) -> None:
        playground, model = self._playground, self._playground.run.model

        def create_button(text: str, command: Callable[[], None]) -> Any:
            button = ipywidgets.Button(
                description=text, layout={"width": "auto", "min_width": "5em"}
            )
            button.on_click(lambda _: self._commands.append(command))
            return button

        def observe_value(widget: Any, on_change: Callable[[float], None]) -> Any:
            widget.observe(
                lambda change: self._commands.append(partial(on_change, change.new)), "value"
            )
            return widget

        def set_rate(rate: float) -> None:
            model.optimizer = replace(model.optimizer, lr=float(f"{rate:.2g}"))

        rate, speed = model.optimizer.lr, playground.scheduler.speed
        exponent = math.log10(rate or 1e-4)
        slider = ipywidgets.FloatLogSlider(
            value=10**exponent,
            min=min(-4, exponent),
            max=max(1, exponent),
            description="Learning rate",
            readout_format=".2g",
            style={"description_width": "auto"},
        )
        speeds = {format_speed(option): option for option in sorted({*SPEEDS, speed})}
        dropdown = ipywidgets.Dropdown(options=speeds, value=speed, layout={"width": "auto"})
        self._pause_button = create_button("Pause", playground.toggle_pause)
        controls = [
            create_button("Reset", playground.reset),
            self._pause_button,
            create_button("Step", playground.step_once),
            create_button("New weights", playground.reinitialize),
            observe_value(dropdown, partial(setattr, playground.scheduler, "speed")),
            observe_value(slider, set_rate),
        ]
        self._controls = ipywidgets.HBox(controls, layout={"flex_flow": "row wrap"})
