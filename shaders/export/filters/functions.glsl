{% import "export/filters/macros.jinja" as macros %}
{% macro get_sampler_name(index) %}{{ "pass%d" % index if index else "source" }}{% endmacro %}
{% macro fetch_texel(pass, at) %}texelFetch({{ get_sampler_name(pass.index) }}, {{ at }}, 0){% endmacro %}
{% call filter.prepend_definitions() %}
{% for pass in passes %}
{% set is_last = pass is sameas filter.passes[-1] %}
{% set function = name if is_last else "%s_pass%d" % (name, pass.index) %}
ivec2 {{ function }}_size(ivec2 size0) {
    return ivec2({{ filter.format_length(pass, 0, "size0.x", "{} / {}") }}, {{ filter.format_length(pass, 1, "size0.y", "{} / {}") }});
}

vec4 {{ function }}(ivec2 place{% for index in pass.input_indices %}, highp sampler2D {{ get_sampler_name(index) }}{% endfor %}) {
    ivec2 size0 = textureSize(source, 0);
{% if is_last %}
    vec2 uv = (vec2(place) + 0.5) / vec2({{ function }}_size(size0));
{% endif %}
    vec4 colour;
{{ macros.render_tiled_pass(filter, pass, fetch_texel) }}    return colour;
}
{{ "\n" if not loop.last -}}
{% endfor %}
{% endcall %}
