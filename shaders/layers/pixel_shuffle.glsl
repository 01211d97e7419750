// Channel c of y(f p + (i, j)) = channel (c f + j) f + i of x(p).
{% from "layers/images.jinja" import each_channel, tap %}
{% set f = layer.factor %}

// WebGL 1 has no %, and cannot index a vector dynamically.
{% macro definitions() %}
int get_subpixel_index(ivec2 at, int factor) { return (at.y - at.y / factor * factor) * factor + at.x - at.x / factor * factor; }
float select_channel(vec4 channels, int channel) {
    int lane = channel - channel / 4 * 4;
    return lane == 0 ? channels.x : lane == 1 ? channels.y : lane == 2 ? channels.z : channels.w;
}
{% endmacro %}

{% macro output(group) %}
    {% call(c) each_channel(group) %}
        {% if c is integer and c >= input_shape[2] // (f * f) %}
            0.0
        {% else %}
            {% set source = c * f * f + symbol("get_subpixel_index(%s, %d)" % (pixel, f)) %}
            select_channel({{ x(c if f == 2 else source // 4, "%s / %d" % (pixel, f)) }}, {{ source }})
        {% endif %}
    {% endcall %}
{% endmacro %}

{% macro x_gradient(group) %}
    {% call(source) each_channel(group) %}
        {% set c = source // (f * f) %}
        {{ dy(c // 4, "%s * %d + %s" % (pixel, f, tap(source % (f * f), (f, f)))) }}[{{ c % 4 }}]
    {% endcall %}
{% endmacro %}
