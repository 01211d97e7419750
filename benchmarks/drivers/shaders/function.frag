#version 330 core
// Calls a `glsl` export or a live function. Every input varies, and every output is used.
$source

uniform sampler2D inputs;
out vec4 colour;

void main() {
    float x[$input_count], y[$output_count];
    for (int index = 0; index < $input_count; index++) {
        x[index] = texelFetch(inputs, ivec2(gl_FragCoord.x, index), 0).x;
    }
    predict(x, y);
    colour = vec4(0.0);
    for (int index = 0; index < $output_count; index++) colour[index % 4] += y[index];
}
