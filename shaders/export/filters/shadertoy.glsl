{% import "export/filters/macros.jinja" as macros %}
{% set passes = filter.passes[1:] %}
{{ macros.format_header(name, network, filter, provenance) -}}
// Paste this into {{ "each of these tabs, with its own PASS and channels" if passes | length > 1 else "this tab" }}:
{% for pass in passes %}
//   {{ "Image" if loop.last else "Buffer " ~ "ABCD"[loop.index0] }}: PASS {{ pass.index }}{% for index in pass.input_indices %}, iChannel{{ loop.index0 }} = {{ "Buffer " ~ "ABCD"[index - 1] if index else "the image" }}{% endfor %}

{% endfor %}
#define PASS 1

{% call filter.prepend_definitions() %}
// The image is stretched to the size whose result fills the canvas.
vec4 {{ name }}_fetch_source(ivec2 pixel, ivec2 size) {
    vec2 uv = (vec2(pixel) + 0.5) / vec2(size);
    return textureLod(iChannel0, vec2(uv.x, 1.0 - uv.y), 0.0);
}

void mainImage(out vec4 fragColor, in vec2 fragCoord) {
    ivec2 size0 = {{ macros.get_source_size(filter, "iResolution") }};
    ivec2 place = ivec2(fragCoord);
    vec2 uv = vec2(fragCoord.x, iResolution.y - fragCoord.y) / iResolution.xy;
    vec4 colour;
{% for pass in passes %}
{% macro fetch_texel(from, at) -%}
{{ "texelFetch(iChannel%d, %s, 0)" % (pass.input_indices.index(from.index), at) if from.index else "%s_fetch_source(%s, size0)" % (name, at) }}
{%- endmacro %}
#{{ "if" if loop.first else "elif" }} PASS == {{ pass.index }}
{{ macros.render_tiled_pass(filter, pass, fetch_texel) -}}
{% endfor %}
#endif
    fragColor = colour;
}
{% endcall %}
