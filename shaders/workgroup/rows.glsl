{% import "workgroup/stages.jinja" as stages %}
{% set tiling = kernel.tiling %}
// Takes a tile of rows through the network in shared memory: see shaderlearn/compiler/workgroup/rows.py.
const int VALUES_OFFSET = {{ kernel.values_offset }};
#define ROW_VALUE(index) workspace[VALUES_OFFSET + row * {{ kernel.row_stride }} + index]
int first_example;  // of the tile
int get_example(int row) { return first_example + row; }

{% for sum in kernel.sums.values() %}
{{ stages.define_sum(sum) }}
{% endfor %}
{% for stage in kernel.stages %}
{{ stages.define_stage(kernel, stage) }}
{% endfor %}

{# Repeats the caller for s = 0 to count - 1, several times in each iteration of a loop. #}
{% macro repeat(count, max_unrolled) %}
{% set factor = count if count <= max_unrolled else tiling.unroll_factor %}
{% set rolled = count // factor * factor if factor < count else 0 %}
{% if rolled %}
        for (int s = 0; s < {{ rolled }} + zero; s += {{ factor }}) {
{% for index in range(factor) %}
{{ caller("s + %d" % index) -}}
{% endfor %}
        }
{% endif %}
{% for index in range(rolled, count) %}
{{ caller(index) -}}
{% endfor %}
{% endmacro %}

{# Neighbouring invocations take neighbouring rows of a sum, and so read the same weights. #}
{% macro run_stage(stage) %}
{% set head, item_count = stage.head, kernel.count_items(stage) %}
{% set item_rows, item_groups = kernel.get_item_size(stage) %}
{% set row_items = tiling.tile_rows // item_rows %}
{% set indices = {"m": offset_each("row", item_rows, row_items), "n": offset_each("group", item_groups, 1)} %}
{% if item_count > tiling.invocation_count %}
    for (int item = invocation; item < {{ item_count }} + zero; item += INVOCATION_COUNT) {
{% else %}
    if (invocation < {{ item_count }}) {
        int item = invocation;
{% endif %}
{% if head.term_count %}
        int row = int(uint(item) % {{ row_items }}u), group = int(uint(item) / {{ row_items }}u) * {{ item_groups }};
{% for row in indices.m %}
{% set i = loop.index0 %}
{% for group in indices.n %}
        vec4 total{{ i }}_{{ loop.index0 }} = start_op{{ head.number }}({{ row }}, {{ group }});
{% endfor %}
{% endfor %}
{% call(k) repeat(head.term_count, 4 if head.node.layer.is_sparse else 1) %}
{{ stages.add_loaded_terms(kernel.sums[head], "total", indices, k) -}}
{% endcall %}
{% else %}
        int row = int(uint(item) / {{ stage.group_count }}u), group = int(uint(item) % {{ stage.group_count }}u);
        vec4 total0_0 = vec4(0.0);
{% endif %}
{% for row in indices.m %}
{% set i = loop.index0 %}
{% for group in indices.n %}
        finish_op{{ head.number }}({{ row }}, {{ group }}, total{{ i }}_{{ loop.index0 }});
{% endfor %}
{% endfor %}
    }
{% endmacro %}

{# Calls the caller for each slot in which this invocation owns an item of a weight gradient. #}
{% macro each_owned_item(op) %}
{% set blocks = kernel.blocks[op] %}
{% for slot in kernel.get_slots(op) %}
    if (uint(invocation + {{ slot * tiling.invocation_count - blocks.items.start }}) < {{ blocks.items | length }}u) {
        uint item = uint(invocation + {{ slot * tiling.invocation_count - blocks.items.start }});
        int split = int(item % {{ tiling.split_count }}u), k = int(item / {{ tiling.split_count }}u % {{ op.node.row_stride }}u);
        int group = int(item / {{ tiling.split_count * op.node.row_stride }}u) * {{ blocks.group_count }};
{{ caller("block%d_" % slot, offset_each("group", blocks.group_count, 1)) -}}
    }
{% endfor %}
{% endmacro %}

{% for slot in range(kernel.slot_count) %}
mat4 {% for j in range(tiling.max_block_groups) %}block{{ slot }}_0_{{ j }}{{ ", " if not loop.last }}{% endfor %};
{% endfor %}

void clear_blocks() {
{% for slot in range(kernel.slot_count) %}
    {% for j in range(tiling.max_block_groups) %}block{{ slot }}_0_{{ j }} = {% endfor %}mat4(0.0);
{% endfor %}
}

void run_tile() {
{% if profile.recomputes_indices %}
    int invocation = int(gl_LocalInvocationIndex) + zero * first_example;
{% endif %}
{% for phase in kernel.phases %}
{{ run_stage(phase.stage) if phase.stage -}}
{% for op in phase.gradients %}
{% call(block, groups) each_owned_item(op) %}
{% call(index) repeat(tiling.tile_rows // tiling.split_count, 1) %}
{{ stages.add_loaded_terms(kernel.sums[op], block, {"m": ["k"], "n": groups}, "(%s) * %d + split" % (index, tiling.split_count)) -}}
{% endcall %}
{% endcall %}
{% endfor %}
    barrier();
{% endfor %}
}

// Through STORE_GRADIENT(texel, value), which may use `split`.
void store_blocks() {
{% for op in kernel.blocks %}
{% call(block, groups) each_owned_item(op) %}
{% for group in groups %}
{{ stages.store_block(op, "%s0_%d" % (block, loop.index0), group, "k") -}}
{% endfor %}
{% endcall %}
{% endfor %}
}
