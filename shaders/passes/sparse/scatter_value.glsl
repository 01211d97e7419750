// What a scattered point adds to a texel of the gradient.
{{ level_type.definitions }}
flat in vec4 gradient;
{% if on_slices %}
flat in vec4 face;

void run(int fragment) {
    vec2 corner = floor(gl_FragCoord.xy) - face.xy;
    result[0] = gradient * grid_corner_weight(vec4(face.zw, 0.0, 0.0), vec4(corner, 0.0, 0.0));
}
{% else %}

void run(int fragment) { result[0] = gradient; }
{% endif %}
