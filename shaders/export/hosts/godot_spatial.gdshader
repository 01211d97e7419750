{% import "export/colour.jinja" as colours %}
shader_type spatial;

// Use this in the ShaderMaterial of a mesh that has UVs{{ " and tangents" if view.type == "material" and material.format_normal() }}.
{% if view.type == "material" %}
{% include "export/function.glsl" %}

uniform vec2 {{ name }}_uv_scale = vec2(1.0);
{% else %}
{% include "export/view.glsl" %}
{% endif %}
{% if view.type == "filter" %}

uniform sampler2D {{ name }}_image;
{% endif %}

{{ colours.define_srgb_to_linear(name) }}
void fragment() {
{% if view.type == "material" %}
    vec2 uv = UV * {{ name }}_uv_scale;
    float y[{{ network.outputs }}];
    {{ name }}_filtered(uv, dFdx(uv), dFdy(uv), y);
{% if material.format_normal() %}
    NORMAL_MAP = {{ material.format_normal() }};
{% endif %}
{% for role, output in (("roughness", "ROUGHNESS"), ("metallic", "METALLIC"), ("occlusion", "AO")) if material.format_scalar(role) %}
    {{ output }} = {{ material.format_scalar(role) }};
{% endfor %}
    vec3 colour = {{ material.format_colour("albedo") or "vec3(1.0)" }};
{% elif view.type == "filter" %}
    vec3 colour = {{ name }}_filter_colour(texture({{ name }}_image, UV)).rgb;
{% else %}
{# A canvas of an image's own proportions is filled by it. #}
{% set size = view.maximum[:2] | join(", ") if view.type in ("image", "animation") else "512.0" %}
    vec3 colour = {{ name }}_render(vec2(fract(UV.x), 1.0 - fract(UV.y)), vec2({{ size }}), TIME).rgb;
{% endif %}
    // The colour is sRGB, and only the Compatibility renderer takes it so.
    colour = clamp(colour, 0.0, 1.0);
    ALBEDO = OUTPUT_IS_SRGB ? colour : {{ name }}_srgb_to_linear(colour);
}
