"""The network diagram: each neuron is a thumbnail of its output, and each weight an edge."""

from itertools import product
from typing import NamedTuple

import numpy as np
from slimgui import imgui

from . import layer_edits, parameter_pixel, theme, widgets
from .atlases import NeuronAtlas, Tile, create_live_function
from .columns import NeuronColumn, build_columns
from .edges import Edges, Weight, WeightEditor, get_left_anchors, get_right_anchors
from .gui import Box, Gui
from .playground import Playground

_MAX_UNITS, _MAX_INPUTS, _MAX_COLUMNS = 16, 10, 8
_MAX_THUMBNAIL_SIZE = 64  # in points
_DOT_SIZE = 8
_FULL_VIEWPORT = 0.0, 0.0, 1.0, 1.0


class Neuron(NamedTuple):
    name: str
    tile: Tile
    #: (lane within the tile, neutral output, class index or -1), as in neuron.vert.
    style: tuple[int, float, int]


class Diagram:
    """Bound to one model. Shows the first `_MAX_UNITS` neurons of the last `_MAX_COLUMNS`."""

    def __init__(self, gui: Gui, playground: Playground) -> None:
        self._gui, self._playground, self._editor = gui, playground, WeightEditor(playground)
        model, inputs = playground.run.model, playground.run.problem.input_names
        self._network = model.state.network
        first, *rest = build_columns(self._network)
        self._columns = [first, *rest[-_MAX_COLUMNS:]]
        self._inputs = (
            layer_edits.get_features(model.layers).get_output_names(inputs)
            if first.value
            else inputs
        )
        #: The neurons of each column. Raw inputs are drawn as dots, without thumbnails.
        self._neurons = [self._list_neurons(column) for column in self._columns]
        thumbnails = [neuron for column in self._neurons[not first.value :] for neuron in column]
        tiles = list(dict.fromkeys(neuron.tile for neuron in thumbnails))
        self._styles = np.array(
            [(tiles.index(neuron.tile), *neuron.style) for neuron in thumbnails], np.float32
        )
        has_thumbnails = create_live_function(model.state) is not None
        self._atlas = (
            NeuronAtlas(gui, model.state, tiles, (20, 48), frame_count=8)
            if has_thumbnails
            else None
        )
        self._detail_atlas: NeuronAtlas | None = None
        #: The neuron under the mouse, whose output the main plot shows.
        self.hovered: Neuron | None = None

    def draw(self, bounds: Box) -> None:
        network, run = self._network, self._playground.run
        if network.size == 3 and self._columns[0].width == 2 and network.texels == 1:
            bounds = bounds._replace(height=bounds.height - parameter_pixel.HEIGHT)
            texel = run.model.state.sync().arrays[0, 0]
            parameter_pixel.draw_texel(
                texel, bounds._replace(top=bounds.bottom_right[1], height=parameter_pixel.HEIGHT)
            )
        names = [widgets.sanitize_text(neuron.name, 16) for neuron in self._neurons[0]]
        with widgets.use_font_size(theme.FONT_SMALL):
            indent = max(imgui.calc_text_size(name)[0] for name in names) + 6
        self.boxes = self._compute_layout(
            bounds._replace(left=bounds.left + indent, width=bounds.width - indent)
        )
        anchors = get_left_anchors(self.boxes[0]).tolist()
        for name, (left, middle) in zip(names, anchors, strict=True):
            widgets.draw_text((left - 6, middle), name, size=theme.FONT_SMALL, align=1)

        edges = self._draw_edges(bounds.top)
        thumbnails = np.vstack(self.boxes[not self._columns[0].value :])
        self._draw_frames(thumbnails, bounds.bottom_right[1] - 8)
        self._handle_mouse(edges)
        if self._atlas:
            self._atlas.render_tiles(self._playground.slice)
            corners = (thumbnails.reshape(-1, 2) - bounds.top_left) / bounds[2:]
            rectangles = (corners * (1, -1) + (0, 1)).reshape(-1, 4)[:, [0, 3, 2, 1]]
            self._thumbnails = np.hstack([rectangles, self._styles])
            self._gui.add_underlay(
                bounds, lambda *_: self._paint_thumbnails(self._atlas, self._thumbnails, 0.9)
            )

    def paint_hovered(self, *_: object) -> None:
        assert self.hovered
        self._paint_thumbnails(
            self._detail_atlas, np.array([(*_FULL_VIEWPORT, 0, *self.hovered.style)]), 0.55
        )

    def _list_neurons(self, column: NeuronColumn) -> list[Neuron]:
        nodes, count = self._network.nodes, min(column.width, _MAX_UNITS)
        names = [f"{column.name}, neuron {unit + 1}" for unit in range(count)]
        if not column.sources:
            names = list(self._inputs[: _MAX_UNITS if column.value else _MAX_INPUTS])
        neutral_output = 0.5 * (nodes[column.value - 1].layer.activation_name == "sigmoid")
        is_class = (
            column.value == len(nodes) and count > 1 and self._playground.run.problem.class_names
        )
        return [
            Neuron(
                name,
                (column.value, i // 4),
                (i % 4, 0, i) if is_class else (i % 4, neutral_output, -1),
            )
            for i, name in enumerate(names)
        ]

    def _compute_layout(self, bounds: Box) -> list[np.ndarray]:
        """Returns an array for each column, with a (left, top, right, bottom) row per neuron."""
        counts = list(map(len, self._neurons))
        has_arcs = any(len(column.sources) > 1 for column in self._columns)
        top = bounds.top + 16 * has_arcs
        max_size = min(_MAX_THUMBNAIL_SIZE, 0.5 * bounds.width / len(counts))
        height = bounds.bottom_right[1] - 22 - top
        pitches = [min(height / count, 1.5 * _MAX_THUMBNAIL_SIZE) for count in counts]
        sizes = [int(min(0.88 * pitch, max_size)) for pitch in pitches]
        sizes[0] = sizes[0] if self._columns[0].value else _DOT_SIZE
        gap = (bounds.width - 1 - sum(sizes)) / (len(counts) - 1)
        boxes, left = [], bounds.left
        for count, pitch, size in zip(counts, pitches, sizes, strict=True):
            tops = top + (height - size) / 2 + pitch * (np.arange(count) - (count - 1) / 2)
            corners = np.column_stack([np.full(count, left), tops]).round()
            boxes.append(np.hstack([corners, corners + size]))
            left += size + gap
        return boxes

    def _draw_edges(self, min_y: float) -> dict[int, Edges]:
        """Returns the edges into each column. A skip connection is drawn as one arc."""
        draw_list, grey, edges = imgui.get_window_draw_list(), theme.pack_colour(theme.GREY), {}
        for index, column in enumerate(self._columns):
            targets = self.boxes[index]
            for source in (source for source in column.sources if source in self._columns):
                sources = self.boxes[self._columns.index(source)]
                if source is not self._columns[index - 1]:
                    start, end = (
                        ((box[0] + box[2]) / 2, box[1]) for box in (sources[0], targets[0])
                    )
                    peak = max(min_y - 4, min(start[1], end[1]) - 50)
                    draw_list.add_bezier_cubic(
                        start, (start[0], peak), (end[0], peak), end, grey, 2
                    )
                elif column.node and column.node.layer.formula == "dense":
                    parameters = self._playground.run.get_parameter_block(column.node)
                    kernel = parameters[:, : source.width].T
                    edges[index] = Edges(kernel, sources, targets)
                    edges[index].draw()
                else:
                    starts = get_right_anchors(sources).tolist()
                    ends = get_left_anchors(targets).tolist()
                    links = (
                        product(starts, ends) if column.node else zip(starts, ends, strict=False)
                    )
                    for link in links:
                        draw_list.add_line(*link, grey, 1)
        return edges

    def _draw_frames(self, thumbnails: np.ndarray, caption_height: float) -> None:
        draw_list, colour = imgui.get_window_draw_list(), theme.pack_colour(theme.MUTED)
        if not self._columns[0].value:
            for left, middle in get_left_anchors(self.boxes[0]).tolist():
                draw_list.add_circle_filled((left + _DOT_SIZE / 2, middle), _DOT_SIZE / 2, colour)
        for left, top, right, bottom in thumbnails.tolist():
            draw_list.add_rect((left, top), (right, bottom), colour)
        for column, boxes in zip(self._columns, self.boxes, strict=True):
            width = column.width
            caption = str(width) if width == len(boxes) else f"{len(boxes)} of {width}"
            position = (boxes[0, 0] + boxes[0, 2]) / 2, caption_height
            is_sum = len(column.sources) > 1
            widgets.draw_text(
                position, column.name if is_sum else caption, theme.MUTED, theme.FONT_SMALL, 0.5
            )

    def _handle_mouse(self, edges: dict[int, Edges]) -> None:
        self.hovered, edited = None, self._editor.weight
        if imgui.is_window_hovered():
            mouse = imgui.get_mouse_pos()
            for index, boxes in enumerate(self.boxes):
                is_inside = ((boxes[:, :2] <= mouse) & (boxes[:, 2:] >= mouse)).all(axis=1)
                if is_inside.any() and self._columns[index].value:
                    self._hover_neuron(index, int(is_inside.argmax()))
                elif index in edges and (edge := edges[index].find_nearest_edge(mouse)):
                    self._hover_edge(index, *edge)
                    edges[index].highlight_edge(*edge)
        for index, column_edges in edges.items() if edited else ():
            is_in_column = edited and edited.node is self._columns[index].node
            if edited and is_in_column and edited.input_index < len(self._neurons[index - 1]):
                column_edges.highlight_edge(edited.input_index, edited.unit)
        self._editor.draw()

    def _hover_edge(self, index: int, source: int, unit: int) -> None:
        node = self._columns[index].node
        ends = (self._neurons[index - 1][source], self._neurons[index][unit])
        assert node
        name = "Weight from {} to {}".format(
            *(widgets.sanitize_text(neuron.name, 40) for neuron in ends)
        )
        self._editor.show_tooltip(Weight(node, unit, source, name))

    def _hover_neuron(self, index: int, unit: int) -> None:
        neuron, node = self._neurons[index][unit], self._columns[index].node
        left, top, right, bottom = self.boxes[index][unit].tolist()
        corners = (left - 1, top - 1), (right + 1, bottom + 1)
        imgui.get_window_draw_list().add_rect(
            *corners, theme.pack_colour(theme.FOREGROUND), thickness=2
        )
        if node and node.is_trained and getattr(node.layer, "bias", False):
            self._editor.show_tooltip(
                Weight(node, unit, node.input_shape[-1], f"Bias of {neuron.name}")
            )
        if self._atlas:
            state, plane = self._playground.run.model.state, self._playground.slice
            self._detail_atlas = self._detail_atlas or NeuronAtlas(
                self._gui, state, [neuron.tile], (64, 512), 1
            )
            # Sharing the thumbnails' selectable tiles reuses their shader, so nothing compiles.
            self._detail_atlas.tiles = [neuron.tile]
            self._detail_atlas.selectable_tiles = self._atlas.tiles
            self._detail_atlas.render_tiles(plane)
            self.hovered = neuron

    def _paint_thumbnails(
        self, atlas: NeuronAtlas | None, thumbnails: np.ndarray, strength: float
    ) -> None:
        assert atlas
        pipeline = self._gui.get_pipeline("neuron", "neuron", "4f 4f/i", "box", "neuron")
        pipeline.load(thumbnails.astype(np.float32))
        pipeline.set(
            atlas.get_uniforms() | {"palette": theme.CLASS_COLOURS, "scale": self._gui.scale}
        )
        pipeline.set({"is_curve": self._network.inputs == 1, "strength": strength})
        pipeline.draw(copies=len(thumbnails))
