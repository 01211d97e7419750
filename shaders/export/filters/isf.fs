{% import "export/filters/macros.jinja" as macros %}
{% set passes = filter.passes[1:] %}
{% set buffers = filter.passes[:-1] if passes | length > 1 else [] %}
{% macro fetch_texel(pass, at) %}{{ name }}_fetch_pass{{ pass.index }}({{ at }}{{ ", size0" if not pass.index }}){% endmacro %}
{% macro format_length(pass, axis, canvas) -%}
{{ filter.format_length(pass, axis, filter.scalings[axis].inverse.format_glsl(canvas, "floor({} / {})"), "floor({} / {})") }}
{%- endmacro %}
/*{
    "ISFVSN": "2",
    "DESCRIPTION": "A neural network {{ provenance }}",
    "CATEGORIES": ["Stylize"],
{% if buffers %}
    "PASSES": [
{% for pass in buffers %}
        {"TARGET": "{{ name }}_pass{{ pass.index }}", "FLOAT": true, "WIDTH": "{{ format_length(pass, 0, "$WIDTH") }}", "HEIGHT": "{{ format_length(pass, 1, "$HEIGHT") }}"},
{% endfor %}
        {}
    ],
{% endif %}
    "INPUTS": [{"NAME": "inputImage", "TYPE": "image"}]
}*/

{{ macros.format_header(name, network, filter, provenance) }}
{% call filter.prepend_definitions() %}
// The image is stretched to the size whose result fills the canvas.
vec4 {{ name }}_fetch_pass0(ivec2 pixel, ivec2 size) {
    vec2 uv = (vec2(pixel) + 0.5) / vec2(size);
    uv.y = 1.0 - uv.y;
    return IMG_NORM_PIXEL({{ name ~ "_pass0" if buffers else "inputImage" }}, uv);
}
{% for pass in buffers[1:] %}

vec4 {{ name }}_fetch_pass{{ pass.index }}(ivec2 place) {
    vec2 uv = (vec2(place) + 0.5) / IMG_SIZE({{ name }}_pass{{ pass.index }});
    return IMG_NORM_PIXEL({{ name }}_pass{{ pass.index }}, uv);
}
{% endfor %}

void main() {
    vec2 uv = vec2(isf_FragNormCoord.x, 1.0 - isf_FragNormCoord.y);
    vec4 colour;
{% if buffers %}
    // A pass knows only its own size, so the first makes a copy that has the source's.
    ivec2 size0 = ivec2(IMG_SIZE({{ name }}_pass0));
    ivec2 place = ivec2(isf_FragNormCoord * RENDERSIZE);
    if (PASSINDEX == 0) {
        colour = IMG_THIS_NORM_PIXEL(inputImage);
{% for pass in passes %}
    } else {{ "if (PASSINDEX == %d) " % pass.index if not loop.last }}{
{{ macros.render_tiled_pass(filter, pass, fetch_texel) | indent(4, true) -}}
{% endfor %}
    }
{% else %}
    ivec2 size0 = {{ macros.get_source_size(filter, "RENDERSIZE") }};
{{ macros.render_tiled_pass(filter, passes[0], fetch_texel) -}}
{% endif %}
    gl_FragColor = colour;
}
{% endcall %}
