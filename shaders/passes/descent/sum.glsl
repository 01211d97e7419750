// One level of a sum tree: the terms of each sum become `partitions` partial sums.
#include "passes/descent/terms.glsl"
uniform Terms terms;
uniform int partitions, fan_in;
uniform Buffer carried;

void run(int fragment) {
    int sum = fragment / partitions, partition_index = fragment - sum * partitions;
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = vec4(0.0);
{% endfor %}
    int term = partition_index * fan_in, end = min(term + fan_in, LENGTH(terms));
    do {
{% for attachment in range(attachment_count) %}
        result[{{ attachment }}] += TERM(terms, sum, term, {{ attachment }});
{% endfor %}
    } while (++term < end);
{% for attachment in range(attachment_count) if has_carry %}
    result[{{ attachment }}] += FETCH(carried, {{ attachment }}, fragment);
{% endfor %}
}
