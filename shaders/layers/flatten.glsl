// y[(row * width + column) * channels + c] = channel c of x(column, row).
{% from "layers/images.jinja" import each_channel, tap %}
{% set channels = input_shape[2] if input_shape is defined %}

{% macro output(group) %}
    {% call(j) each_channel(group) %}
        {{ x(j % channels // 4, tap(j // channels, input_shape)) }}[{{ j % channels % 4 }}]
    {% endcall %}
{% endmacro %}

{% macro x_gradient(group) %}
    {% call(c) each_channel(group) %}
        {% set j = c + symbol("(%s.y * %d + %s.x) * %d" % (pixel, input_shape[1], pixel, channels)) %}
        {{ dy(j // 4) }}[{{ j % 4 }}]
    {% endcall %}
{% endmacro %}
