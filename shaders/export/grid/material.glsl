{# See shaderlearn/export/material.py. #}
{% set M = network.outputs %}
{% set group_count = material.group_count %}

// Four outputs from one mipmap, interpolated.
vec4 {{ name }}_sample_mipmap(vec2 uv, float level, int group) {
    int first_texel = {{ grid.mipmap_offset }};
    float mipmap_resolution = {{ material.mipmap_resolutions[0] }}.0;
{% for mipmap_resolution in material.mipmap_resolutions[1:] %}
    if (level > {{ loop.index0 }}.5) { first_texel = {{ grid.mipmap_offset + material.get_mipmap_offset(loop.index) }}; mipmap_resolution = {{ mipmap_resolution }}.0; }
{% endfor %}
    vec2 at = {{ "fract(uv)" if material.is_tileable else "clamp(uv, 0.0, 1.0)" }} * mipmap_resolution - 0.5;
    vec2 low = floor(at);
    vec2 blend_weights = at - low;
    vec4 corners = vec4(low, low + 1.0);
{% if material.is_tileable %}
    corners -= mipmap_resolution * floor((corners + 0.5) / mipmap_resolution);
{% else %}
    corners = clamp(corners, 0.0, mipmap_resolution - 1.0);
{% endif %}
    ivec4 texel_offsets = ivec4(corners) * ivec4({{ group_count }}, {{ group_count }} * int(mipmap_resolution), {{ group_count }}, {{ group_count }} * int(mipmap_resolution));
    first_texel += group;
    return mix(mix({{ name }}_fetch_texel(first_texel + texel_offsets.x + texel_offsets.y), {{ name }}_fetch_texel(first_texel + texel_offsets.z + texel_offsets.y), blend_weights.x),
               mix({{ name }}_fetch_texel(first_texel + texel_offsets.x + texel_offsets.w), {{ name }}_fetch_texel(first_texel + texel_offsets.z + texel_offsets.w), blend_weights.x), blend_weights.y);
}

// The maps averaged over a pixel, to prevent aliasing. As for textureGrad, uv_dx and
// uv_dy are the derivatives of uv in screen space.
{{ qualifier }}void {{ name }}_filtered(vec2 uv, vec2 uv_dx, vec2 uv_dy, out float y[{{ M }}]) {
    vec2 size = vec2({{ material.size | join(", ") }});
    float footprint_scale = clamp(max(length(uv_dx * size), length(uv_dy * size)) - 1.0, 0.0, 1.0);
    // Interpolation blurs, so a finer mipmap than the footprint's is nearer to a box filter.
    float level = log2(max({{ material.mipmap_resolutions[0] }}.0 * max(length(uv_dx), length(uv_dy)), 1.0e-6)) - 0.75;
    float mipmap_weight = clamp(level + 1.0, 0.0, 1.0);
{% if host != "preview" %}
    mipmap_weight = {{ name }}_has_checksum(0) || {{ name }}_has_checksum({{ grid.height - 1 }}) ? mipmap_weight : 0.0;
{% endif %}
{% for j in range(M) %}
    y[{{ j }}] = 0.0;
{% endfor %}
    if (mipmap_weight < 1.0) {
        float x[2];
        x[0] = uv.x;
        x[1] = uv.y;
        {{ name }}_decode_mean(x, footprint_scale * uv_dx, footprint_scale * uv_dy, footprint_scale > 0.0 ? 4 : 1, y);
{% for j in range(M) %}
        y[{{ j }}] = (1.0 - mipmap_weight) * clamp(y[{{ j }}], 0.0, 1.0);
{% endfor %}
    }
    if (mipmap_weight > 0.0) {
        level = max(level, 0.0);
        vec4 mean;
{% for group in range(group_count) %}
        mean = mix({{ name }}_sample_mipmap(uv, floor(level), {{ group }}), {{ name }}_sample_mipmap(uv, floor(level) + 1.0, {{ group }}), fract(level));
{% for j in range(4 * group, [4 * group + 4, M] | min) %}
        y[{{ j }}] += mipmap_weight * mean.{{ "xyzw"[j % 4] }};
{% endfor %}
{% endfor %}
    }
}
