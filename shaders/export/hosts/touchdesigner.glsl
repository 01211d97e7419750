{% import "export/colour.jinja" as colours %}
// Paste this into the pixel shader of a GLSL TOP{{ ", and wire an image into its first input" if view.type == "filter" }}.
{% include "export/view.glsl" %}

{% if view.is_animated %}
uniform float uTime;  // set it to absTime.seconds on the Vectors page
{% endif %}
layout(location = 0) out vec4 fragColor;

{{ colours.define_alpha_conversions(name) }}
void main() {
{% if view.type == "filter" %}
#if defined(TD_NUM_2D_INPUTS) && TD_NUM_2D_INPUTS == {{ 1 if grid else 0 }}
    vec4 colour = {{ name }}_render(vUV.st, uTDOutputInfo.res.zw, 0.0);
#else
    vec4 colour = {{ name }}_filter_colour({{ name }}_unpremultiply(texture(sTD2DInputs[0], vUV.st)));
#endif
{% else %}
    vec4 colour = {{ name }}_render(vUV.st, uTDOutputInfo.res.zw, {{ "uTime" if view.is_animated else "0.0" }});
{% endif %}
    fragColor = TDOutputSwizzle({{ name }}_premultiply(colour));
}
