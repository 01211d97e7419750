{# The grid's PNG file as each host declares and reads it. See shaderlearn/export/grids.py. #}
{% set host_family = host.partition("-")[0] %}
{% if host_family == "preview" %}
uniform Table {{ name }}_grid;
vec4 {{ name }}_fetch_texel(int index) { return TEXEL({{ name }}_grid, index); }
{% else %}
{% if host_family == "godot" %}
uniform sampler2D {{ name }}_grid : filter_nearest, repeat_disable;
{% elif host_family in ("hlsl", "wgsl") %}
[[vk::binding(0, 1)]] __extern_cpp Texture2D<vec4> {{ name }}_grid;
{% elif host_family in ("glsl", "html") %}
uniform highp sampler2D {{ name }}_grid;
{% endif %}

vec4 {{ name }}_fetch_pixel(int column, int row) {
{% if host_family == "isf" %}
    vec2 at = (vec2(float(column), float(row)) + 0.5) / vec2({{ grid.width }}.0, {{ grid.height }}.0);
    return floor(255.0 * IMG_NORM_PIXEL({{ name }}_grid, at) + 0.5) / 255.0;
{% elif host_family in ("hlsl", "wgsl") %}
    return {{ name }}_grid.Load(ivec3(column, row, 0));
{% elif host_family == "touchdesigner" %}
    return texelFetch(sTD2DInputs[{{ 1 if view.type == "filter" else 0 }}], ivec2(column, row), 0);
{% else %}
    return texelFetch({{ name }}_grid, ivec2(column, row), 0);
{% endif %}
}

// The file's first pixel is a checksum, which any conversion of colour or alpha changes.
bool {{ name }}_has_checksum(int row) {
    return length(255.0 * {{ name }}_fetch_pixel(0, row) - vec4({{ grid.checksum | join(".0, ") }}.0)) < 0.5;
}

// Some hosts flip an image vertically on load.
vec4 {{ name }}_fetch_texel(int index) {
{% if host_family == "isf" %}
    int row = index / {{ grid.width }};
    int column = index - row * {{ grid.width }};
{% else %}
    int row = index >> {{ grid.width.bit_length() - 1 }};
    int column = index & {{ grid.width - 1 }};
{% endif %}
    return {{ name }}_fetch_pixel(column, {{ name }}_has_checksum(0) ? row : {{ grid.height - 1 }} - row);
}
{% endif %}

// One of the grid's entries, or half of one, from 0 to 1.
vec4 {{ name }}_fetch_entry(int index) {
{% if grid.feature_count >= 4 %}
    return {{ name }}_fetch_texel({{ grid.entry_offset }} + index);
{% else %}
{% set entries_per_pixel = 4 // grid.feature_count %}
    int pixel = index / {{ entries_per_pixel }};
    int slot = index - {{ entries_per_pixel }} * pixel;
    vec4 entries = {{ name }}_fetch_texel({{ grid.entry_offset }} + pixel);
{% if entries_per_pixel == 2 %}
    return slot == 0 ? entries.xyxy : entries.zwzw;
{% else %}
    return vec4(dot(entries, vec4(equal(ivec4(slot), ivec4(0, 1, 2, 3)))));
{% endif %}
{% endif %}
}

// Always true, but opaque to the compiler, which would otherwise hoist all fetches and spill registers.
bool {{ name }}_is_term_enabled(float term_index) { return {{ name }}_fetch_texel(1).x < term_index + 2.0; }

