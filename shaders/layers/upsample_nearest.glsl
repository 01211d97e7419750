// y(p) = x(p / factor), rounded down.
{% from "layers/images.jinja" import in_window %}

{% macro output(group) %}
    {{ x(group, "%s / %d" % (pixel, layer.factor)) }}
{% endmacro %}

{% macro x_gradient_term(group, k) %}
    {{ dy(group, in_window(pixel, k, (layer.factor, layer.factor))) }}
{% endmacro %}
