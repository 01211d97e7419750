{% from "passes/layered/fetches.jinja" import for_each_row %}
{% set rows, is_image = code.rows, code.result.is_image %}
{% set stride = "count_image_tiles(shape)" if is_image else "stride" %}
{% from "passes/layered/quad_splitting.jinja" import add_terms_in_quad with context %}
// A fragment takes one tile, {{ rows | length }} rows by a group of four, through some ops.
#include "common/hash.glsl"
#include "passes/counters.glsl"
{% if code.reads_data %}
{% include "passes/examples.glsl" %}
{% endif %}
{% include "passes/micro_batch.glsl" %}
{% include "passes/layered/matrices.glsl" %}
{% if code.result.macro == "loss" %}
{% include "passes/loss.glsl" %}
{% endif %}
uniform int stride;  // tiles in a block, padding included
uniform Buffer partial_sums;
uniform int partitions, partial_stride;  // of a sum that is split

int get_example(int row) { return {{ "block" if is_image else "block * %d + row" % (rows | length) }}; }
int get_position(int row) { return get_row_position(get_example(row)); }
{% if is_image %}
#define shape {{ code.format_shape(code.result) }}
// The dataset layout of an image: pixel by pixel.
int get_texel_index(ivec2 at, int group) { return (at.y * shape.x + at.x) * shape.z + group; }
// Outside the image, a group that has no numbers.
int get_masked_group(int row, int group) { return pixel.x + row < shape.x && pixel.y < shape.y ? group : shape.z; }
{% else %}
int get_masked_group(int row, int group) { return group; }
{% endif %}

{% macro data_row(row, fetches) -%}
    {{ fetches.bind("int", "get_row_at(get_position(%d))" % (0 if is_image else row)) }}
{%- endmacro %}

{% macro gather(op, tile, op_group) %}
{% call(row, _, fetches) for_each_row(code) %}
        {{ tile }}[{{ row }}] = fetch_row_texel({{ data_row(row, fetches) }}, {{ code.create_accessors(op, row, fetches).group_in_example(op_group) }});
{% endcall %}
{% endmacro %}

{% macro loss(op, tile, op_group) %}
{% call(row, _, fetches) for_each_row(code) %}
{% set f = code.create_accessors(op, row, fetches) %}
{% if is_image %}
        label_pixel = pixel.y * shape.x + pixel.x + {{ row }};
{% endif %}
        {{ tile }}[{{ row }}] = loss_gradients({{ data_row(row, fetches) }}, get_masked_group({{ row }}, {{ op_group }}), {{ f.value("x", op_group) }},
            {{ f.value("summary", 0) if "summary" in op.operands else "vec4(0.0)" }}, get_row_scale(get_example({{ row }})), metrics);
{% endcall %}
{% endmacro %}

{# The initial value of a sum is added once, unless the merge is idempotent. #}
{% macro start(op, tile, op_group) %}
{% call(row, _, fetches) for_each_row(code) %}
{% set f = code.create_accessors(op, row, fetches) %}
{% if code.writes_partial_sums and not f.has(op.macro ~ "_merge") %}
        {{ tile }}[{{ row }}] = vec4(0.0);
{% else %}
        {{ tile }}[{{ row }}] = {{ f.value("earlier", op_group) ~ " + " if "earlier" in op.operands }}{{ f.start(op.macro, op_group) }};
{% endif %}
{% endcall %}
{% endmacro %}

{% macro add_terms(op, tile, op_group) %}
        do {
{% call(row, k, fetches) for_each_row(code, code.style.get_unrolled_terms(op)) %}
        {{ code.create_accessors(op, row, fetches).add_term("%s[%d]" % (tile, row), op.macro, op_group, k) }}
{% endcall %}
        } while (++k < end);
{% endmacro %}

{% macro merge_partial_sums(op, tile, op_group) %}
        int k = 0;
        do {
{% for row in rows %}
        {{ code.create_accessors(op, row, code.create_fetches()).add("%s[%d]" % (tile, row), op.macro,
            "FETCH(partial_sums, %d, (block * partitions + k) * partial_stride + %s)" % (row, "column" if is_image or op_group == "group" else op_group)) }}
{% endfor %}
        } while (++k < partitions);
{% endmacro %}

void run(int fragment) {
    block = divide_integers(fragment, {{ stride }});
    int column = fragment - block * {{ stride }}, group = column;
{% if is_image %}
    int run = column / shape.z;
    group -= run * shape.z;
    pixel.y = divide_integers(run, count_row_runs(shape));
    pixel.x = {{ rows | length }} * (run - pixel.y * count_row_runs(shape));
{% endif %}
{% if code.writes_partial_sums %}
    int partition_index = block % partitions;
    block /= partitions;
{% endif %}
    vec2 metrics = vec2(0.0);
    uint key = {{ "begin_epoch" if code.reads_data else "derive_epoch_key" }}(get_epoch());
{% for op in code.ops %}
{% set n, tile, op_group = loop.index0, "tile%d" % loop.index0, code.get_op_group(op) %}

    vec4 {{ tile }}[{{ rows | length }}];
    {
{{ {"input": gather, "loss": loss}.get(op.macro, start)(op, tile, op_group) -}}
    }
{% if op is sameas code.merged_op %}
    {
{{ merge_partial_sums(op, tile, op_group) -}}
    }
{% elif op.term_count %}
    {
        int k = {{ "iterations0 * partition_index / partitions" if code.writes_partial_sums else 0 }}, end = iterations{{ n }}{{ " * (partition_index + 1) / partitions" if code.writes_partial_sums }};
{{ (add_terms_in_quad if split_factor > 1 and op is sameas code.quad_op else add_terms)(op, tile, op_group) -}}
    }
{% endif %}
{% for row in rows %}
    {{ tile }}[{{ row }}] = keep_first_lanes({{ tile }}[{{ row }}], {{ code.create_accessors(op, row, code.create_fetches()).constants.width }} - 4 * get_masked_group({{ row }}, {{ op_group }}));
{% endfor %}
{% endfor %}

{% for row in rows if not code.writes_only_metrics %}
    result[{{ row }}] = tile{{ code.ops | length - 1 }}[{{ row }}];
{% endfor %}
{% if code.has_metrics %}
    result[{{ attachment_count - 1 }}] = vec4(metrics, 0.0, 0.0);
{% endif %}
}
