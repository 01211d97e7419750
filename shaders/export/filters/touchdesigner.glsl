{% import "export/filters/macros.jinja" as macros %}
{% import "export/colour.jinja" as colours %}
{% set passes = filter.passes[1:] %}
{{ macros.format_header(name, network, filter, provenance) -}}
// Paste this into the pixel shader of {{ "a GLSL Multi TOP for each pass, with its own PASS" if passes | length > 1 else "a GLSL TOP" }}. On the
// Common page, set Pixel Format to 32-bit float (RGBA), and Resolution to these expressions.
{% for pass in passes %}
//   PASS {{ pass.index }}{% for index in pass.input_indices %}, input {{ loop.index0 }} = {{ "pass %d" % index if index else "the image" }}{% endfor %}

{% for dimension in ("width", "height") %}
//     {{ dimension }}: {{ filter.format_length(pass, loop.index0, "me.inputs[0]." ~ dimension, "({} // {})") }}
{% endfor %}
{% endfor %}
#define PASS 1

{% call filter.prepend_definitions() %}
layout(location = 0) out vec4 fragColor;

{{ colours.define_alpha_conversions(name) }}
vec4 {{ name }}_fetch_source(ivec2 pixel, ivec2 size) {
    return {{ name }}_unpremultiply(texelFetch(sTD2DInputs[0], ivec2(pixel.x, size.y - 1 - pixel.y), 0));
}

void main() {
    ivec2 size0 = textureSize(sTD2DInputs[0], 0);
    ivec2 place = ivec2(vUV.st * uTDOutputInfo.res.zw);
    vec2 uv = vec2(vUV.s, 1.0 - vUV.t);
    vec4 colour;
{% for pass in passes %}
{% macro fetch_texel(from, at) -%}
{{ "texelFetch(sTD2DInputs[%d], %s, 0)" % (pass.input_indices.index(from.index), at) if from.index else "%s_fetch_source(%s, size0)" % (name, at) }}
{%- endmacro %}
#{{ "if" if loop.first else "elif" }} PASS == {{ pass.index }}
{{ macros.render_tiled_pass(filter, pass, fetch_texel) -}}
{% if loop.last %}
    colour = {{ name }}_premultiply(colour);
{% endif %}
{% endfor %}
#endif
    fragColor = TDOutputSwizzle(colour);
}
{% endcall %}
