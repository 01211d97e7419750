// Each output is a product with a factor for every input. Its row of the parameter block says which:
// 0 for one, 1 for x, 2 for x squared and 3 for sin(pi x).

{% macro definitions() %}
float feature_factor(float x, float code) {
    return code < 1.5 ? (code < 0.5 ? 1.0 : x) : (code < 2.5 ? x * x : sin(3.14159265 * x));
}
float feature_product(vec4 x, vec4 codes) {
    return feature_factor(x.x, codes.x) * feature_factor(x.y, codes.y) * feature_factor(x.z, codes.z) * feature_factor(x.w, codes.w);
}
vec4 feature_products(vec4 x, mat4 codes) {
    return vec4(feature_product(x, codes[0]), feature_product(x, codes[1]), feature_product(x, codes[2]), feature_product(x, codes[3]));
}
{% endmacro %}

{% macro output(group) %}
    vec4(1.0)
{% endmacro %}

{% macro output_term(group, k) %}
    feature_products({{ x(k) }}, {{ weights(group, k) }})
{% endmacro %}

{% macro output_merge(one, other) %}
    {{ one }} * {{ other }}
{% endmacro %}
