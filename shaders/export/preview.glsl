// An export's view as a pass: one fragment for each pixel, in rows from the top.
{% include "export/view.glsl" %}

uniform ivec2 canvas;
uniform int first_pixel;
uniform float seconds;

void run(int fragment) {
    int pixel = first_pixel + fragment;
    vec2 uv = (vec2(pixel % canvas.x, canvas.y - 1 - pixel / canvas.x) + 0.5) / vec2(canvas);
    result[0] = {{ name }}_render(uv, vec2(canvas), seconds);
}
