// y = the maximum of x in each window. The gradient goes to the window's argmax.
{% from "layers/images.jinja" import xy %}

{% macro output(group) %}
    {{ largest(group) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {% set at = "%s / %s" % (pixel, xy(layer.window)) %}
    {% set tap_index = "%s.y %% %d * %d + %s.x %% %d" % (pixel, layer.window[0], layer.window[1], pixel, layer.window[1]) %}
    mix(vec4(0.0), {{ dy(group, at) }}, equal({{ argmax(group, at) }}, vec4({{ tap_index }})))
{% endmacro %}
