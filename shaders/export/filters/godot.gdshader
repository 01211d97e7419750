{% import "export/filters/macros.jinja" as macros %}
{% import "export/colour.jinja" as colours %}
{% macro fetch_texel(pass, at) %}{{ name }}_convert_input(texelFetch(TEXTURE, {{ at }}, 0)){% endmacro %}
shader_type canvas_item;

// Use this in the ShaderMaterial of a Sprite2D or TextureRect, whose texture it filters.
{{ colours.explain_hdr_2d(name) -}}
{{ macros.format_header(name, network, filter, provenance) }}
{{ colours.define_hdr_2d_conversions(name, true) }}
{% call filter.prepend_definitions() %}
// The node's modulate. In fragment(), COLOR has the texture mixed in.
varying vec4 {{ name }}_tint;

void vertex() {
    {{ name }}_tint = COLOR;
}

void fragment() {
    ivec2 size0 = textureSize(TEXTURE, 0);
    vec2 uv = UV;
    vec4 colour;
{{ macros.render_tiled_pass(filter, filter.passes[1], fetch_texel) }}    COLOR = {{ name }}_tint * {{ name }}_convert_output(colour);
}
{% endcall %}
