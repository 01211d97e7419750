#version 330 core
// Calls one pass of a filter's `glsl` export.
$source

uniform sampler2D $samplers;
out vec4 colour;

void main() {
    colour = $function(ivec2(gl_FragCoord.xy), $samplers);
}
