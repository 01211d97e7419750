{# Not IMPORTED, which the reference renderer cannot load. #}
{% set grid_input = '{"NAME": "%s_grid", "TYPE": "image"}' % name %}
/*{
    "ISFVSN": "2",
    "DESCRIPTION": "A neural network {{ provenance }}",
{% if view.type == "filter" %}
    "CATEGORIES": ["Color Effect"],
    "INPUTS": [{"NAME": "inputImage", "TYPE": "image"}{{ ", " ~ grid_input if grid }}]
{% else %}
    "CATEGORIES": ["Generator"],
    "INPUTS": [{{ grid_input if grid }}]
{% endif %}
}*/

{% include "export/view.glsl" %}

void main() {
{% if view.type == "filter" %}
    vec4 source = IMG_THIS_PIXEL(inputImage);
    gl_FragColor = {{ name }}_filter_colour(source);
{% else %}
    gl_FragColor = {{ name }}_render(isf_FragNormCoord, RENDERSIZE, TIME);
{% endif %}
}
