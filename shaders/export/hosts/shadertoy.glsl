// Paste this into Shadertoy's Image tab{{ ", and choose an image for iChannel0" if view.type == "filter" }}.
{% include "export/view.glsl" %}

void mainImage(out vec4 fragColor, in vec2 fragCoord) {
    vec2 uv = fragCoord / iResolution.xy;
{% if view.type == "filter" %}
    vec4 source = texture(iChannel0, uv);
    bool has_image = textureSize(iChannel0, 0).x > 1 || textureSize(iChannel0, 0).y > 1;
    fragColor = has_image ? {{ name }}_filter_colour(source) : {{ name }}_render(uv, iResolution.xy, iTime);
{% else %}
    vec4 colour = {{ name }}_render(uv, iResolution.xy, iTime);
    fragColor = vec4(colour.rgb * colour.a, 1.0);  // over black, as Shadertoy ignores alpha
{% endif %}
}
