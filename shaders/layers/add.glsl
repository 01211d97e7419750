// y = x + skip

{% macro output(group) %}
    {{ x(group) }} + {{ skip(group) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }}
{% endmacro %}

{% macro skip_gradient(group) %}
    {{ dy(group) }}
{% endmacro %}
