#version 330 core
// Colours the main plot from an atlas of the model's outputs.
#include "window/atlas.glsl"
#include "window/colours.glsl"
uniform float scale;  // pixels per point
uniform vec2 levels;  // the values at the ends of the colour scale, or of the vertical axis
uniform vec4 output_mask;   // one-hot: selects the plotted output
uniform float min_score;  // below which no class is tinted
uniform float strength;  // saturation at the ends of a diverging scale
const float TINT = 0.45;  // pale, so that the points stand out
const float BORDER_WIDTH = 1.3;

in vec2 uv;
out vec4 colour;

vec4 add_border(vec3 tint, float line) { return vec4(mix(tint, FOREGROUND, 0.7 * line), 1.0); }

vec4 compute_colour() {
{% if plot_type == "classes" and output_count == 1 %}
    float logit = sample_atlas(0.0, uv).x;
    vec3 tint = get_diverging_colour(TINT * (2.0 / (1.0 + exp(-logit)) - 1.0));
    return add_border(tint, get_contour_coverage(logit, BORDER_WIDTH * scale));
{% elif plot_type == "classes" %}
    vec4 scores[{{ (output_count + 3) // 4 }}];
{% for tile in range((output_count + 3) // 4) %}
    scores[{{ tile }}] = sample_atlas({{ tile }}.0, uv);
{% endfor %}
    // Each is (score, dFdx, dFdy). Derivatives are taken first, as the maximum is not smooth.
    vec3 best = vec3(min_score, 0.0, 0.0), second = best, next;
    vec3 hue = BACKGROUND;
{% for class in range(output_count) %}
    next.x = {{ lane("scores", class) }};
    next.yz = vec2(dFdx(next.x), dFdy(next.x));
    if (next.x > best.x) { second = best; best = next; hue = palette[{{ class % 8 }}]; }
    else if (next.x > second.x) second = next;
{% endfor %}
    vec3 margin = best - second;
    vec3 tint = mix(BACKGROUND, hue, TINT * (2.0 / (1.0 + exp(-margin.x)) - 1.0));
    return add_border(tint, get_line_coverage(margin, BORDER_WIDTH * scale));
{% elif plot_type == "curve" %}
    vec4 above = (sample_atlas(0.0, uv) - levels.x) / (levels.y - levels.x) - uv.y;
    vec4 curve = vec4(0.0), next;
{% for j in range([output_count, 4] | min) %}
    next = vec4({{ "FOREGROUND" if output_count == 1 else "palette[%d]" % j }}, get_contour_coverage(above[{{ j }}], 3.0 * scale));
    if (next.a > curve.a) curve = next;
{% endfor %}
    return curve;
{% elif plot_type == "image" %}
    vec4 pixel = clamp((sample_atlas(0.0, uv) - levels.x) / (levels.y - levels.x), 0.0, 1.0);
    pixel = pixel.{{ ["xxxx", "xxxy", "xyzz", "xyzw"][output_count - 1] }};
    return vec4(pixel.rgb{{ "" if output_count % 2 else " + (1.0 - pixel.a) * BACKGROUND" }}, 1.0);  // premultiplied
{% else %}
    float value = 2.0 * (dot(sample_atlas(0.0, uv), output_mask) - levels.x) / (levels.y - levels.x) - 1.0;
    // The square root keeps the sign visible for values near the midpoint.
    vec3 tint = get_diverging_colour(strength * sign(value) * sqrt(min(abs(value), 1.0)));
    return add_border(tint, get_contour_coverage(value, BORDER_WIDTH * scale));
{% endif %}
}

void main() { colour = compute_colour(); }
