// y(p) = the mean of x over p's window.
{% from "layers/images.jinja" import xy, in_window %}
{% set weight = 1 / (layer.window[0] * layer.window[1]) %}

{% macro output_term(group, k) %}
    {{ weight }} * {{ x(group, in_window(pixel, k, layer.window)) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {{ weight }} * {{ dy(group, "%s / %s" % (pixel, xy(layer.window))) }}
{% endmacro %}
