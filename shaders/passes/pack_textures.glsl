{% import "passes/channels.jinja" as channels %}
{% set x, y, weights, groups = [], [], [], (layout.inputs + 3) // 4 %}
// Packs the caller's textures, one row per texel, as training data: see examples.glsl.
{{ channels.declare("features", x_lanes, x) -}}
{{ channels.declare("labels", y_lanes, y) -}}
{{ channels.declare("weights", weight_lanes, weights) -}}
uniform vec4 origin[{{ groups }}], origin_rest[{{ groups }}];  // the second is the first's float32 rounding error
uniform int classes;
uniform float class_levels;  // 255 for a texture of bytes, and 1 for one of floats

// By bits, since a compiler may remove isnan.
bool is_finite_value(float value) { return (floatBitsToUint(value) & 0x7f800000u) != 0x7f800000u; }

void run(int fragment) {
    int row = fragment / {{ layout.texels }}, width = textureSize(features0, 0).x;
    ivec2 at = ivec2(row % width, row / width);
    float weight = {{ weights[0] if weights else "1.0" }};
    bool has_weight = weight != 0.0, is_valid = is_finite_value(weight) && weight >= 0.0;
    // A clamp, a max or a comparison in a layer or a loss would turn NaN into a valid value.
{% for value in x + y %}
    is_valid = is_valid && is_finite_value({{ value }});
{% endfor %}
{% if layout.has_class and layout.has_targets %}
    float class_index = 0.0, highest = {{ y[0] }};
{% for probability in y[1:] %}
    class_index = {{ probability }} > highest ? {{ loop.index }}.0 : class_index;
    highest = max(highest, {{ probability }});
{% endfor %}
{% elif layout.has_class %}
    // With two classes, white is class 1 in any texture, as in a mask.
    float label = {{ y[0] }};
    float index = classes == 2 && label == 1.0 ? 1.0 : label * class_levels, class_index = round(index);
    is_valid = is_valid && abs(index - class_index) < 0.01 && class_index >= 0.0 && class_index < float(classes);
{% endif %}
    // Nothing is read back here, so an infinite weight carries the error to the next read.
    if (!is_valid) weight = uintBitsToFloat(0x7f800000u);

    // A row of weight 0 stays zero: it may hold anything, and zero times that may be NaN.
    int texel = has_weight ? fragment - row * {{ layout.texels }} : -1;
    result[0] = vec4(0.0);
{% for components in (x + ["weight", "class_index"][:1 + layout.has_class] + y[:layout.targets]) | batch(4, "0.0") %}
{% set centring = " - origin[%d] - origin_rest[%d]" % (loop.index0, loop.index0) if loop.index0 < groups else "" %}
    if (texel == {{ loop.index0 }}) result[0] = vec4({{ components | join(", ") }}){{ centring }};
{% endfor %}
}
