// What Shadertoy puts around the Image tab.
precision highp float;
precision highp int;
const vec3 iResolution = vec3(WIDTH, HEIGHT, 1.0);
const float iTime = SECONDS;
uniform sampler2D iChannel0, iChannel1, iChannel2, iChannel3;

EXPORT

out vec4 host_colour;
void main() {
    vec4 colour = vec4(1.0);
    mainImage(colour, gl_FragCoord.xy);
    host_colour = vec4(colour.rgb, ALPHA);
}
