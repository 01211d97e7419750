{% from "passes/layered/fetches.jinja" import for_each_row %}
{% set op, halves = code.result, ["low", "high"][:worker_layout.group_count] %}
// A layer's weight gradient. A fragment writes a segment: one texel of a strip of eight units,
// summed over one chunk of the lines. A quad computes four segments together, each lane over
// every fourth line of the chunk, which at least halves the fetches.
{% include "passes/layered/matrices.glsl" %}
uniform int lines, chunks;  // a line is a block of rows, or one row of an image's pixels
uniform int columns;         // workers along a unit

void run(int fragment) {
    int worker = {{ "quad_order(fragment) >> 2" if split_factor > 1 else "fragment" }};  // a fragment or a quad
    int column = worker / chunks, line = worker - column * chunks{{ " + chunks * get_quad_lane()" if split_factor > 1 }};
    int group = column / columns * {{ 2 * worker_layout.strip_count }};
    column %= columns;

{% for lane_index in range(split_factor) %}
    mat4 low{{ lane_index }} = mat4(0.0), high{{ lane_index }} = mat4(0.0);
{% endfor %}
    if (line < lines) do {
{% if op.is_image %}
      block = divide_integers(line, size0.y);
      pixel = ivec2(0, line - block * size0.y);
{% else %}
      block = line;
{% endif %}
      do {
{% call(row, _, fetches) for_each_row(code) %}
{% for strip, k in worker_layout.segments %}
{% set lane_index = loop.index0 %}
{% for half in halves %}
        {{ half }}{{ lane_index }} += {{ code.create_accessors(op, row, fetches).call(op.macro, "group + %d" % (2 * strip + loop.index0), k) }};
{% endfor %}
{% endfor %}
{% endcall %}
      } while ({{ "(pixel.x += %d) < size0.x" % (code.rows | length) if op.is_image else "false" }});
    } while ((line += {{ split_factor }} * chunks) < lines);
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = {{ "reduce_scatter_quad" if split_factor > 1 }}({% for lane_index in range(split_factor) %}{{ "low" if attachment < 4 else "high" }}{{ lane_index }}[{{ attachment % 4 }}]{{ ", " if not loop.last }}{% endfor %});
{% endfor %}
}
