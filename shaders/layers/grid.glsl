// Each level's output interpolates the entries at the corners of the cell that holds x.
// The parameter block is one unit: the levels in order, with one or two texels per entry.
// A corner is a vec4 of zeros and ones. Along the axes that x lacks it is zero, and so is x.
// The gradient is not a sum over rows but is scattered: see shaders/passes/sparse/.

{% macro definitions() %}
{% set cells = "resolution" if layer.wrap else "(resolution - 1.0)" %}
vec4 grid_position(vec4 x, float resolution) { return {{ "fract(x)" if layer.wrap else "clamp(x, 0.0, 1.0)" }} * {{ cells }}; }
vec4 grid_cell(vec4 x, float resolution) { return min(floor(grid_position(x, resolution)), {{ cells }} - 1.0); }
vec4 grid_cell_fraction(vec4 x, float resolution) { return grid_position(x, resolution) - grid_cell(x, resolution); }
vec4 grid_vertex(vec4 x, float resolution, vec4 corner) {
    vec4 grid_point = grid_cell(x, resolution) + corner;
    return grid_point{{ " * step(grid_point, vec4(resolution - 0.5))" if layer.wrap }};
}
float grid_corner_weight(vec4 within, vec4 corner) {
    vec4 axis_weights = corner * within + (1.0 - corner) * (1.0 - within);
    return axis_weights.x * axis_weights.y * axis_weights.z * axis_weights.w;
}
int grid_dense_index(vec4 grid_point, float resolution) { return int(grid_point.x + resolution * (grid_point.y + resolution * (grid_point.z + resolution * grid_point.w))); }
{% if layer.table_size %}
int grid_hashed_index(vec4 grid_point) {
    uvec4 parts = uvec4(ivec4(grid_point)) * uvec4(1u, 2654435761u, 805459861u, 3674653429u);
    return int((parts.x ^ parts.y ^ parts.z ^ parts.w) % {{ layer.table_size }}u);
}
// Branch-free, since OpenGL 3.3 compilers fail on a branch in a tile. Both indices are 0 at the
// origin.
int grid_dense_or_hashed(vec4 grid_point, float resolution, float is_hashed) {
    return grid_dense_index(grid_point * (1.0 - is_hashed), resolution) + grid_hashed_index(grid_point * is_hashed);
}
{% endif %}
float grid_resolution(int level) { return {{ select_by_level("level", layer.sides | map("float") | list) }}; }
{% for axes in range(1, 5) if layer.get_level_offsets(axes)[-1] < 2 ** 31 %}
int grid_start{{ axes }}(int level) { return {{ select_by_level("level", layer.get_level_offsets(axes)[:-1]) }}; }
{% endfor %}
{% endmacro %}

{% macro select_by_level(level, values) -%}
    {% for value in values[:-1] %}{{ level }} == {{ loop.index0 }} ? {{ value }} : {% endfor %}{{ values[-1] }}
{%- endmacro %}

{% macro resolution(level) -%}
    {{ layer.sides[level] | float if level is integer else once("float", "grid_resolution(%s)" % level) }}
{%- endmacro %}

{% macro start(level) -%}
    {{ layer.get_level_offsets(input_shape[0])[level] if level is integer else once("int", "grid_start%d(%s)" % (input_shape[0], level)) }}
{%- endmacro %}

// Literal zeros, so that the compiler eliminates the unused axes.
{% macro point(x) -%}
    vec4({{ x }}.{{ "xyzw"[:input_shape[0]] }}{{ ", 0.0" * (4 - input_shape[0]) }})
{%- endmacro %}

// The first texel of the entry at a corner of the point's cell.
{% macro texel_at(point, level, corner) -%}
    {% set vertex, count_dense_levels = "grid_vertex(%s, %s, %s)" % (point, resolution(level), corner), layer.count_dense_levels(input_shape[0]) -%}
    {% set dense, hashed = "grid_dense_index(%s, %s)" % (vertex, resolution(level)), "grid_hashed_index(%s)" % vertex -%}
    {% if level is integer or count_dense_levels in (0, layer.levels) -%}
        {% set entry = dense if (level if level is integer else 0) < count_dense_levels else hashed -%}
    {% else -%}
        {% set is_hashed = once("float", "clamp(float(%s - %d), 0.0, 1.0)" % (level, count_dense_levels - 1)) -%}
        {% set entry = "grid_dense_or_hashed(%s, %s, %s)" % (vertex, resolution(level), is_hashed) -%}
    {% endif -%}
    {{ start(level) }} + {{ "2 * " if layer.entry_texels == 2 }}{{ entry }}
{%- endmacro %}

// One term of the interpolation. Bit n of a corner's index is its offset along axis n.
{% macro interpolate_corners(level, term, half) -%}
    {% set at, count = point(x(0)), layer.count_term_corners(input_shape[0]) -%}
    {% for number in range(count) -%}
        {% set corner %}vec4({% for axis in range(4) %}{{ ", " if axis }}{{ 0 if axis >= input_shape[0] else number if 2 ** axis < count else term // (2 ** axis // count) % 2 }}{% endfor %}){% endset -%}
        {% set index = "(%s%s)" % (texel_at(at, level, corner), " + %s" % half if half else "") -%}
        {{ " + " if number }}grid_corner_weight(grid_cell_fraction({{ at }}, {{ resolution(level) }}), {{ corner }}) * {{ table(0, index) }}
    {%- endfor %}
{%- endmacro %}

{% macro output_term(group, k) %}
    {% set level_terms = 2 ** input_shape[0] // layer.count_term_corners(input_shape[0]) %}
    {% if layer.features >= 4 %}
    {{ interpolate_corners(group // layer.entry_texels, k % level_terms, group % layer.entry_texels) }}
    {% else %}
    {% set slot = k // level_terms %}
    {% set level = group * (4 // layer.features) + slot %}
    {% if level is integer and level >= layer.levels %}
    vec4(0.0)
    {% else %}
    ({{ interpolate_corners(level, k % level_terms, 0) }}).{{ "xy"[:layer.features] * (4 // layer.features) }} * vec4(equal(ivec4(0, 1, 2, 3) / {{ layer.features }}, ivec4({{ slot }})))
    {% endif %}
    {% endif %}
{% endmacro %}

// Never compiled: it names the values that the scattering passes read.
{% macro weight_gradient(group, k) %}
    {{ x(0) }}, {{ dy(group) }}
{% endmacro %}
