// y = x / (1 - rate), or 0 if dropped. The parameter block holds (rate, 1 / (1 - rate)).

{% macro definitions() %}
#include "common/hash.glsl"

vec4 dropout_factors(uint key, int stream, int position, int group, vec4 rate) {
    uint row = derive_subkey(derive_subkey(~key, uint(stream)), uint(position)), unit = uint(4 * group);
    uvec4 random_bits = uvec4(derive_subkey(row, unit), derive_subkey(row, unit + 1u), derive_subkey(row, unit + 2u), derive_subkey(row, unit + 3u));
    return rate.y * step(rate.x * 16777216.0, vec4(random_bits >> 8));
}
{% endmacro %}

{% macro factors(group) -%}
    dropout_factors({{ key }}, {{ stream }}, {{ position }}, {{ group_in_example(group) }}, {{ table(0, 0) }})
{%- endmacro %}

{% macro output(group) %}
    {{ x(group) }} * {{ factors(group) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} * {{ factors(group) }}
{% endmacro %}
