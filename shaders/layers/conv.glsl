// y(p) = b + the sum over the kernel's taps t of x(p * stride + t - margin) W(t).
// Each filter's row of the parameter block holds the groups of weights of each tap, then its bias.
// A sum's terms run along a row of the kernel, then through the groups, and then down its rows.
{% from "layers/images.jinja" import xy %}
{% set width, stride_y, stride_x = layer.window[1], layer.stride_pair[0], layer.stride_pair[1] %}

{% macro definitions() %}
// The output pixel whose window starts at `corner`, or (-1, -1) if the stride skips it.
ivec2 find_window(ivec2 corner, ivec2 stride) {
    ivec2 at = max(corner, 0) / stride;
    return at * stride == corner ? at : ivec2(-1);
}
{% endmacro %}

{# With strides it depends on the image's size, which an export knows only at run time. #}
{% macro strided_margin(axis, stride, window_size) -%}
    int(max(float(({{ output_size }}.{{ axis }} - 1) * {{ stride }} + {{ window_size }} - {{ input_size }}.{{ axis }}), 0.0)) / 2
{%- endmacro %}

{% if input_shape is defined %}
    {% set margins = layer.get_padding(input_shape) %}
    {% set top = symbol(strided_margin("y", stride_y, layer.window[0])) if layer.padding == "same" and stride_y > 1 else margins[0] %}
    {% set left = symbol(strided_margin("x", stride_x, width)) if layer.padding == "same" and stride_x > 1 else margins[2] %}
{% endif %}

{% macro patch(k) -%}
    {% set row, group, column = k // width // input_groups, k // width % input_groups, k % width %}
    {{ x(group, pixel_at(pixel.x * stride_x + column - left, pixel.y * stride_y + row - top)) }}
{%- endmacro %}

{% macro output(group) %}
    {{ column(group, 4 * layer.count_terms(input_shape)[0]) if layer.bias else "vec4(0.0)" }}
{% endmacro %}

{% macro output_term(group, k) %}
    {{ patch(k) }} * {{ weights(group, layer.get_term_texel(input_shape, k)) }}
{% endmacro %}

{% macro x_gradient_term(group, k) %}
    {% set row, filters, column = k // width // output_groups, k // width % output_groups, width - 1 - k % width %}
    {% set corner = pixel_at(pixel.x - column + left, pixel.y - row + top) %}
    {% set at = corner if layer.stride_pair == (1, 1) else "find_window(%s, %s)" % (corner, xy(layer.stride_pair)) %}
    {{ weights(filters, (row * width + column) * input_groups + group) }} * {{ dy(filters, at) }}
{% endmacro %}

// The bias is the weight of one more input, which is always 1.
{% macro weight_gradient(group, k) %}
    {% set input = "%s < %d ? %s : vec4(1.0, 0.0, 0.0, 0.0)" % (k // width, layer.window[0] * input_groups, patch(k) | trim) %}
    outerProduct({{ once("vec4", input) }}, {{ dy(group) }})
{% endmacro %}
