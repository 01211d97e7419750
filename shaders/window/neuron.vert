#version 330 core
// One thumbnail of the network diagram per neuron.
#include "window/quad.glsl"
#include "window/atlas.glsl"
in vec4 box;     // minimum and maximum corner, in the viewport's unit square
in vec4 neuron;  // (tile, lane, neutral output, class index or -1)

out vec2 uv;
flat out vec4 lane;
flat out vec4 neuron_style;  // (tile, neutral output, gain, class index)

void main() {
    lane = vec4(equal(vec4(neuron.y), vec4(0.0, 1.0, 2.0, 3.0)));
    // Large outputs are scaled down to fit. Small ones are not amplified.
    float max_amplitude = 1.0 - neuron.z;
    for (int i = 0; i < 9; ++i) {
        max_amplitude = max(max_amplitude, abs(dot(sample_atlas(neuron.x, 0.5 * vec2(i % 3, i / 3)), lane) - neuron.z));
    }
    neuron_style = vec4(neuron.x, neuron.z, 1.0 / max_amplitude, neuron.w);
    uv = get_corner();
    gl_Position = to_clip_space(mix(box.xy, box.zw, uv));
}
