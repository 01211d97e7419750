{% import "export/colour.jinja" as colours %}
shader_type canvas_item;

// Use this in the ShaderMaterial of a {{ "Sprite2D or TextureRect, whose texture it filters" if view.type == "filter" else "ColorRect" }}.
{{ colours.explain_hdr_2d(name) -}}
{% include "export/view.glsl" %}

{{ colours.define_hdr_2d_conversions(name, view.type == "filter") }}
// The node's modulate. In fragment(), COLOR has the texture mixed in.
varying vec4 {{ name }}_tint;

void vertex() {
    {{ name }}_tint = COLOR;
}

void fragment() {
{% if view.type == "filter" %}
    COLOR = {{ name }}_tint * {{ name }}_convert_output({{ name }}_filter_colour({{ name }}_convert_input(texture(TEXTURE, UV))));
{% else %}
    // The node's size on screen, however it is turned.
    vec2 size = 1.0 / sqrt(dFdx(UV) * dFdx(UV) + dFdy(UV) * dFdy(UV));
    COLOR = {{ name }}_tint * {{ name }}_convert_output({{ name }}_render(vec2(UV.x, 1.0 - UV.y), size, TIME));
{% endif %}
}
