// y(p) = x(source(p - margin)), where the mode maps a pixel outside the image to one inside.
{% from "layers/images.jinja" import xy, tap %}

{% macro definitions() %}
ivec2 zeros_source(ivec2 at, ivec2 size) { return at; }
ivec2 edge_source(ivec2 at, ivec2 size) { return ivec2(clamp(vec2(at), vec2(0.0), vec2(size - 1))); }
ivec2 wrap_source(ivec2 at, ivec2 size) { return at - size * ivec2(floor((vec2(at) + 0.5) / vec2(size))); }
ivec2 reflect_source(ivec2 at, ivec2 size) { return size - 1 - ivec2(abs(vec2(size - 1) - abs(vec2(at)))); }

// The positions that may hold a copy of an input pixel: its own, then each in the two borders.
int possible_copy(int position, int index, int before, int size) {
    return index == 0 ? position : index <= before ? -index : size + index - before - 1;
}
ivec2 possible_copies(ivec2 position, ivec2 index, ivec2 before, ivec2 size) {
    return ivec2(possible_copy(position.x, index.x, before.x, size.x), possible_copy(position.y, index.y, before.y, size.y));
}
{% endmacro %}

{% macro source(at) %}{{ layer.mode }}_source({{ at }}, {{ input_size }}){% endmacro %}

{% macro output(group) %}
    {{ x(group, source("%s - %s" % (pixel, xy((layer.top, layer.left))))) }}
{% endmacro %}

{% macro x_gradient_term(group, k) %}
    {% set before = xy(([layer.top, 0] | max, [layer.left, 0] | max)) %}
    {% set copy = "possible_copies(%s, %s, %s, %s)" % (pixel, tap(k, layer.max_copies), before, input_size) %}
    {{ dy(group, "(%s == %s ? %s + %s : ivec2(-1))" % (source(copy), pixel, copy, xy((layer.top, layer.left)))) }}
{% endmacro %}
