"""The control panel on the left."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from slimgui import imgui

from .. import library
from ..export import TARGETS
from ..formulas import optimizers
from ..layers import Dense, InputFeatures
from ..layers.layer import iterate_layers
from . import layer_edits, theme, widgets
from .playground import Playground
from .presets import PRESETS
from .scheduler import SPEEDS, format_speed
from .widgets import draw_combo, draw_heading, draw_label, draw_log_slider, draw_slider

_WIDTHS = 1, 2, 3, 4, 6, 8, 10, 12, 16, 24, 32, 64
_MAX_HIDDEN_LAYERS = 6
_BATCH_SIZES = 1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, None
_TEST_PERCENTS = range(0, 100, 10)
_MAX_INPUTS_FOR_FEATURES = 16
_FEATURES = {"squares": "x^2", "products": "x*y", "sines": "sin"}
_USER_DATA_KEY = ""


class Panel:
    def __init__(self, playground: Playground, request_screenshot: Callable[[], None]) -> None:
        self._playground, self._request_screenshot = playground, request_screenshot
        self._fixed_input = 0

    def draw(self) -> None:
        with widgets.use_font_size(theme.FONT_LARGE):
            imgui.text("shaderlearn")
        for draw_section in (
            self._draw_data_section,
            self._draw_slice_section,
            self._draw_network_section,
            self._draw_training_section,
            self._draw_buttons,
        ):
            with self._playground.report_errors():
                draw_section()

    def _draw_data_section(self) -> None:
        playground = self._playground
        user_setup, preset = playground.user_setup, playground.preset
        titles = {_USER_DATA_KEY: user_setup.problem.title} if user_setup else {}
        titles |= {name: candidate.title for name, candidate in PRESETS.items()}
        current = next(
            (name for name, candidate in PRESETS.items() if candidate is preset), _USER_DATA_KEY
        )

        def open_data(name: str) -> None:
            if user_setup and name == _USER_DATA_KEY:
                playground.open_setup(user_setup)
            else:
                playground.open_preset(name)

        draw_heading("Data")
        draw_combo(draw_label("Data set"), current, list(titles), open_data, titles.__getitem__)
        if is_synthetic := playground.preset and playground.preset.is_noisy:
            draw_slider(draw_label("Noise"), playground.noise, (0, 0.3), playground.set_noise)
        if is_synthetic or playground.table:
            name = draw_label("Test share")
            percent = round(100 * playground.run.problem.test_fraction)
            imgui.set_next_item_width(46 if is_synthetic else -1)
            flags = imgui.ComboFlags.NO_ARROW_BUTTON if is_synthetic else imgui.ComboFlags.NONE
            draw_combo(
                name,
                percent,
                _TEST_PERCENTS,
                lambda percent: playground.set_test_fraction(percent / 100),
                "{}%".format,
                flags,
            )
        if is_synthetic:
            imgui.same_line()
            if _draw_button("New data"):
                playground.resample_data()
        if offered_table := playground.offered_table:
            target = offered_table.prepared.target if offered_table.prepared else "choose"
            draw_combo(
                draw_label("Target"),
                target,
                offered_table.columns,
                partial(playground.open_file, offered_table.path),
            )
        style, class_names = playground.run.style, playground.run.problem.class_names
        if len(class_names) > 2:
            select_class = partial(setattr, playground, "selected_class")
            draw_combo(
                draw_label("Click adds"),
                playground.selected_class,
                range(len(class_names)),
                select_class,
                class_names.__getitem__,
            )
        if style.output_count > 1 and style.type != "image" and not class_names:
            outputs = range(
                min(style.output_count, 4) if style.type == "curve" else style.output_count
            )
            draw_combo(
                draw_label("Output"),
                playground.selected_output,
                outputs,
                partial(setattr, playground, "selected_output"),
            )

    def _draw_slice_section(self) -> None:
        plane, names = self._playground.slice, self._playground.run.problem.input_names
        if not plane.fixed_inputs:
            return
        draw_heading("Slice")
        for axis, name in enumerate(("Across", "Up")):
            on_change = partial(plane.set_axis, axis)
            draw_combo(
                draw_label(name), plane.axes[axis], range(len(names)), on_change, names.__getitem__
            )
        categories = plane.fixed_categories
        fixed_input = (
            self._fixed_input if self._fixed_input in categories else next(iter(categories))
        )
        draw_combo(
            draw_label("Hold"),
            fixed_input,
            list(categories),
            partial(setattr, self, "_fixed_input"),
            plane.get_input_name,
        )
        if category := categories[fixed_input]:
            level, labels = category.find_level(plane.anchor), category.labels
            set_level = partial(plane.set_category, category)
            draw_combo(draw_label("At"), level, range(len(labels)), set_level, labels.__getitem__)
        else:
            set_value = partial(plane.anchor.__setitem__, fixed_input)
            draw_slider(
                draw_label("At"), plane.anchor[fixed_input], plane.ranges[fixed_input], set_value
            )

    def _draw_feature_toggles(self) -> None:
        playground, layers = self._playground, self._playground.run.model.layers
        inputs, features = len(playground.run.problem.input_names), layer_edits.get_features(layers)
        if inputs > _MAX_INPUTS_FOR_FEATURES or not layer_edits.accepts_features(layers):
            return
        draw_label("Features")
        for index, (field, text) in enumerate(_FEATURES.items()):
            if index:
                imgui.same_line()
            is_on = getattr(features, field)
            with widgets.highlight_buttons(is_on):
                is_pressed = _draw_button(
                    text, is_on or inputs > 1 or field != "products", 1 / (3 - index)
                )
            imgui.set_item_tooltip(f"Also gives the network the {field} of its inputs")
            if is_pressed:
                switched = InputFeatures(**asdict(features) | {field: not is_on})
                playground.set_layers(layer_edits.replace_features(layers, switched))

    def _draw_network_section(self) -> None:
        draw_heading("Network")
        self._draw_feature_toggles()
        playground = self._playground
        layers = playground.run.model.layers
        indices = layer_edits.find_hidden_indices(layers)
        hidden = [layer for layer in layers[:-1] if isinstance(layer, Dense)]

        def change_layers(layer_indices: list[int], field: str, value: object) -> None:
            playground.set_layers(
                layer_edits.replace_fields(layers, layer_indices, **{field: value})
            )

        draw_label("Layers")
        if _draw_button("Fewer", bool(indices), 0.5):
            playground.set_layers(layer_edits.remove_hidden_layer(layers))
        imgui.same_line()
        can_add_layer = len(indices) < _MAX_HIDDEN_LAYERS and isinstance(layers[-1], Dense)
        if _draw_button("More", can_add_layer):
            playground.set_layers(layer_edits.add_hidden_layer(layers))
        if not hidden:
            return
        draw_label("Neurons")
        left = imgui.get_cursor_pos_x()
        width = (imgui.get_content_region_avail()[0] - 13) / 3
        for index, (layer_index, layer) in enumerate(zip(indices, hidden, strict=True)):
            if index % 3:
                imgui.same_line()
            elif index:
                imgui.set_cursor_pos_x(left)
            imgui.set_next_item_width(width)
            on_change = partial(change_layers, [layer_index], "units")
            flags = imgui.ComboFlags.NO_ARROW_BUTTON
            draw_combo(f"##Neurons {index}", layer.units, _WIDTHS, on_change, flags=flags)
        names = sorted(library.list_formulas("activations") - {"softmax"})
        current = hidden[0].activation
        activation_name = current if isinstance(current, str) else type(current).__name__
        draw_combo(
            draw_label("Activation"),
            activation_name,
            names,
            partial(change_layers, indices, "activation"),
        )

    def _draw_training_section(self) -> None:
        playground, run = self._playground, self._playground.run
        optimizer = run.model.optimizer

        def set_rate(rate: float) -> None:
            run.model.optimizer = replace(optimizer, lr=rate)

        def set_optimizer(optimizer_type: type[optimizers.Optimizer]) -> None:
            run.set_optimizer(optimizer_type(optimizer.lr))

        def set_penalty(field: str, value: float) -> None:
            run.set_penalties(layer_edits.replace_penalty(run.model.layers, **{field: value}))

        draw_heading("Training")
        optimizer_types = list(optimizers.BY_NAME.values())
        draw_combo(
            draw_label("Optimizer"),
            type(optimizer),
            optimizer_types,
            set_optimizer,
            lambda optimizer_type: optimizer_type.__name__,
        )
        draw_log_slider(draw_label("Learning rate"), optimizer.lr, (-4, 1), set_rate)
        draw_combo(
            draw_label("Batch size"),
            run.batch_size,
            _BATCH_SIZES,
            run.set_batch_size,
            _format_batch_size,
        )
        for field in "l1", "l2":
            strength = max(getattr(layer, field, 0.0) for layer in iterate_layers(run.model.layers))
            on_change = partial(set_penalty, field)
            draw_log_slider(
                draw_label(f"{field.upper()} penalty"), strength, (-6, -1), on_change, True
            )
        set_speed = partial(setattr, playground.scheduler, "speed")
        draw_combo(draw_label("Speed"), playground.scheduler.speed, SPEEDS, set_speed, format_speed)

    def _draw_buttons(self) -> None:
        playground = self._playground
        imgui.dummy((0, 6))
        if _draw_button("Reset", fraction=1 / 3):
            playground.reset()
        imgui.same_line()
        if _draw_button("Run" if playground.is_paused else "Pause", fraction=0.5):
            playground.toggle_pause()
        imgui.same_line()
        if _draw_button("Step"):
            playground.step_once()
        if _draw_button("New weights", fraction=0.5):
            playground.reinitialize()
        imgui.same_line()
        if _draw_button("Screenshot"):
            self._request_screenshot()
        if _draw_button("Save model", fraction=0.5):
            playground.save_model()
        imgui.same_line()
        if _draw_button("Export"):
            imgui.open_popup("##hosts")
        with widgets.begin_popup("##hosts") as is_open:
            for target in TARGETS if is_open else ():
                if imgui.selectable(target)[0]:
                    playground.export_shader(target)


def _draw_button(text: str, is_enabled: bool = True, fraction: float = 1.0) -> bool:
    """The button takes `fraction` of the row's remaining width."""
    gap = imgui.get_style().item_spacing[0]
    imgui.begin_disabled(not is_enabled)
    is_pressed = imgui.button(
        text, (fraction * (imgui.get_content_region_avail()[0] + gap) - gap, 0)
    )
    imgui.end_disabled()
    return is_pressed


def _format_batch_size(size: int | None) -> str:
    return "all rows" if size is None else str(size)
