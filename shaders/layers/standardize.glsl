// y = (x - mean) / std. The parameter block's rows are 1 / std, the mean rounded to float32, and
// that rounding error / std. The host centres the data that it packs, in float64.

{% macro output(group) %}
{% if is_centred %}
    {{ x(group) }} * {{ table(0, group) }}
{% else %}
    ({{ x(group) }} - {{ table(1, group) }}) * {{ table(0, group) }} - {{ table(2, group) }}
{% endif %}
{% endmacro %}
