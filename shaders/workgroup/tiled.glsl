{% import "workgroup/stages.jinja" as stages %}
// One stage of a network, and the weight gradients that can run beside it. Each is a task with a
// range of the workgroups: see shaderlearn/compiler/workgroup/tiles.py.
{% include "workgroup/micro_batch.glsl" %}
#include "common/mask_outside.glsl"

// The same buffer twice. A dispatch never reads a value that it writes.
layout(std430) restrict readonly buffer Inputs { vec4 inputs[]; };
layout(std430) restrict writeonly buffer Outputs { vec4 outputs[]; };
uniform int example_capacity;
// For each task: (first workgroup, end workgroup, partitions of s, offset of its partial gradients).
uniform ivec4 tasks[{{ kernel.tasks | length }}];
int first_partial;

#define WEIGHT(texel) weights[(texel) - FIRST_DENSE_TEXEL]
#define STORE_GRADIENT(texel, value) ADD_PARTIAL(partial_gradients[first_partial + (texel)], value)
int get_example(int row) { return row; }
int get_pixel_index(ivec2 at, ivec2 size) { return clamp(at.y * size.x + at.x, 0, size.x * size.y - 1); }

{# Calls the caller for each element of a chunk that this invocation stages: one load at an `index`
   along its axis and at `s`. Neighbouring invocations read neighbouring addresses. #}
{% macro each_staged_element(task, declares=false) %}
{% set tiling, chunk_size = task.tiling, task.tiling.chunk_size %}
{% for load in task.sum.loads %}
{% set number, size = loop.index0, tiling.tile_size[load.axis == "n"] %}
{% set is_along_s = task.stage and (load.axis == "m" or task.op.macro == "output") %}
{% for first in range(0, size * chunk_size, kernel.invocation_count) %}
{% set variable = "staged%d_%d" % (number, loop.index0) %}
{% if declares %}
{{ caller(number, load, variable) -}}
{% else %}
        {{ "if (invocation < %d) " % (size * chunk_size - first) if first + kernel.invocation_count > size * chunk_size }}{
            uint element = uint(invocation + {{ first }}{{ " + zero * first_s" if profile.recomputes_indices }});
            int index = int(element {{ "/ %du" % chunk_size if is_along_s else "%% %du" % size }}), s = int(element {{ "%% %du" % chunk_size if is_along_s else "/ %du" % size }});
{{ caller(number, load, variable) -}}
        }
{% endif %}
{% endfor %}
{% endfor %}
{% endmacro %}

{% macro load_chunk(task, first_s) %}
{% call(number, load, variable) each_staged_element(task) %}
            {{ variable }} = load{{ number }}_{{ task.sum.name }}(min(first_{{ load.axis }} + index, {{ load.axis }}_count - 1), min({{ first_s }} + s, s_count - 1));
{% endcall %}
{% endmacro %}

{% macro add_staged_terms(task, indices) %}
{% set sum, tiling = task.sum, task.tiling %}
{% set offsets = tiling.get_load_offsets(sum) %}
{% call(_, load, variable) each_staged_element(task, declares=true) %}
    {{ load.type }} {{ variable }} = {{ load.type }}(0.0);
{% endcall %}
    int first_s = part * {{ tiling.chunk_size }}, s_stride = task.z * {{ tiling.chunk_size }};
{{ load_chunk(task, "first_s") if tiling.prefetches -}}
    for (; first_s < s_count + zero; first_s += s_stride) {
{{ load_chunk(task, "first_s") if not tiling.prefetches -}}
{% call(number, load, variable) each_staged_element(task) %}
{% set stride = tiling.get_load_stride(load.axis) %}
{% for column in range(load.vec4_count) %}
            workspace[{{ offsets[number] + column * stride }} + s * {{ load.vec4_count * stride }} + index] = first_s + s < s_count ? {{ variable }}{{ "[%d]" % column if load.vec4_count > 1 }} : vec4(0.0);
{% endfor %}
{% endcall %}
        barrier();
{% if tiling.prefetches %}
        if (first_s + s_stride < s_count) {
{{ load_chunk(task, "first_s + s_stride") -}}
        }
{% endif %}
        if (split < {{ tiling.split_count }}) for (int s = split; s < {{ tiling.chunk_size }} + zero; s += {{ tiling.split_count * tiling.unroll_factor }}) {
{% for s in offset_each("s", tiling.unroll_factor, tiling.split_count) %}
{% call(number, load, index) stages.add_terms(sum, "total", indices, "min(first_s + %s, s_count - 1)" % s) %}
{% set stride = tiling.get_load_stride(load.axis) %}
{% set start = "%s * %d + local_%s" % (s, load.vec4_count * stride, load.axis) %}
    {{ load.type }}({% for column in range(load.vec4_count) %}workspace[{{ start }} + {{ offsets[number] + column * stride + index * tiling.invocations[load.axis == "n"] }}]{{ ", " if not loop.last }}{% endfor %})
{% endcall %}
{% endfor %}
        }
        barrier();
    }
{% endmacro %}

{% macro finish_total(task, total, m, n) %}
    if ({{ m }} < m_count && {{ n }} < n_count) {
{% if task.stage %}
        finish_op{{ task.op.number }}({{ m }}, {{ n }}, {{ total }});
{% else %}
        int k = {{ m }};
{{ stages.store_block(task.op, total, n, "k") -}}
{% endif %}
    }
{% endmacro %}

{% for task in kernel.tasks %}
{% set op, tiling, type = task.op, task.tiling, "vec4" if task.stage else "mat4" %}
{% set (tile_m, tile_n), (item_m, item_n), (across_m, across_n) = tiling.tile_size, tiling.item_size, tiling.invocations %}
{% set extents, columns = task.get_extents(1), range(1 if task.stage else 4) %}
{% set indices = {"m": offset_each("m", item_m, across_m), "n": offset_each("n", item_n, across_n)} %}
{{ stages.define_sum(task.sum) if task.sum }}
{{ stages.define_stage(kernel, task.stage) if task.stage }}
void run_task{{ loop.index0 }}(ivec4 task) {
    int m_count = {{ extents.m }}{{ " * count" if task.stage }}, n_count = {{ extents.n }}, s_count = {{ extents.s }}{{ " * count" if not task.stage }};
{% set n_tiles = (extents.n + tile_n - 1) // tile_n %}
    uint tile = uint(workgroup - task.x);
    int part = 0;
{% if not task.stage %}
    part = int(tile / {{ task.count_tiles(1) }}u);
    tile %= {{ task.count_tiles(1) }}u;
    first_partial = task.w + part * {{ op.node.end_texel - op.node.start_texel }} - {{ op.node.start_texel }};
{% endif %}
    int first_m = int(tile / {{ n_tiles }}u) * {{ tile_m }}, first_n = int(tile % {{ n_tiles }}u) * {{ tile_n }};
    int local_n = int(uint(invocation) % {{ across_n }}u), local_m = int(uint(invocation) / {{ across_n }}u % {{ across_m }}u);
    int split = int(uint(invocation) / {{ across_m * across_n }}u), m = first_m + local_m, n = first_n + local_n;
{% if tiling.chunk_size %}
{% for i in range(item_m) %}
    {{ type }} {% for j in range(item_n) %}total{{ i }}_{{ j }} = {{ type }}(0.0){{ ", " if not loop.last }}{% endfor %};
{% endfor %}
{{ add_staged_terms(task, indices) -}}
{% else %}
    vec4 total0_0 = vec4(0.0);
{% if task.sum %}
    if (split < {{ tiling.split_count }} && m < m_count && n < n_count) {
        total0_0 = start_op{{ op.number }}(m, n);
        for (int s = split; s < s_count + zero; s += {{ tiling.split_count }}) {{ stages.add_loaded_terms(task.sum, "total", indices, "s") }}
    }
{% endif %}
{% endif %}

{% if tiling.split_count == 1 %}
    if (split == 0) {
{% for m in indices.m %}
{% set i = loop.index0 %}
{% for n in indices.n %}
{{ finish_total(task, "total%d_%d" % (i, loop.index0), m, n) -}}
{% endfor %}
{% endfor %}
    }
{% else %}
{% set size = tile_m * tile_n %}
    if (split < {{ tiling.split_count }}) {
{% for i in range(item_m) %}
{% for j in range(item_n) %}
{% for column in columns %}
        workspace[split * {{ size * columns | length }} + local_m * {{ tile_n }} + local_n + {{ column * size + i * across_m * tile_n + j * across_n }}] = total{{ i }}_{{ j }}{{ "[%d]" % column if not task.stage }};
{% endfor %}
{% endfor %}
{% endfor %}
    }
    barrier();
    for (int element = invocation; element < {{ size }} + zero; element += INVOCATION_COUNT) {
        {{ type }} total = {{ type }}(0.0);
        for (int other = 0; other < {{ tiling.split_count }} + zero; ++other)
            total += {{ type }}({% for column in columns %}workspace[other * {{ size * columns | length }} + {{ column * size }} + element]{{ ", " if not loop.last }}{% endfor %});
        m = first_m + int(uint(element) / {{ tile_n }}u);
        n = first_n + int(uint(element) % {{ tile_n }}u);
{{ finish_total(task, "total", "m", "n") -}}
    }
{% endif %}
{% if task.stage and task.stage.lookup %}
    publish_peak();
{% endif %}
{% if task.stage and task.stage.has_loss %}
    metrics = sum_workgroup(metrics, 0);
    if (invocation == 0) ADD_PARTIAL(partial_metrics[tile], metrics)
{% endif %}
}

{% endfor %}
void run() {
    key = begin_epoch(get_epoch());
{% for _ in kernel.tasks %}
    {{ "else " if not loop.first }}{{ "if (workgroup < tasks[%d].y) " % loop.index0 if not loop.last }}run_task{{ loop.index0 }}(tasks[{{ loop.index0 }}]);
{% endfor %}
}
