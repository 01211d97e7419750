// y = the mean of x over all pixels.

{% macro output_term(group, k) %}
    {{ x(group, "ivec2(%s %% %s.x, %s / %s.x)" % (k, input_size, k, input_size)) }} / float({{ input_size }}.x * {{ input_size }}.y)
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} / float({{ input_size }}.x * {{ input_size }}.y)
{% endmacro %}
