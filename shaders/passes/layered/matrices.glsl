// The inputs of a pass of the tile generator. See shaderlearn/compiler/tiles.py.
#include "common/quotient.glsl"
{{ code.definitions }}
{% if split_factor > 1 %}
#include "passes/quad_sums.glsl"
{% endif %}
uniform Table parameters, constants;
{% for n in range(code.matrices | length) %}
uniform Buffer matrix{{ n }};
uniform int stride{{ n }};  // tiles in a block
{% endfor %}
{% for name, value in code.uniforms.items() %}
uniform {{ "int" if value is integer else "ivec2" }} {{ name }};
{% endfor %}

int block;
{% if code.image_sizes %}
ivec2 pixel;  // the first of a run

{% set shift = code.style.run_length.bit_length() - 1 %}
// A shape is (width, height, groups in a pixel).
int count_row_runs(ivec3 shape) { return (shape.x + {{ code.style.run_length - 1 }}) >> {{ shift }}; }
int count_image_tiles(ivec3 shape) { return shape.y * count_row_runs(shape) * shape.z + 1; }
int get_tile(ivec3 shape, int example, ivec2 at, int group) {
    return example * count_image_tiles(shape) + (at.y * count_row_runs(shape) + (at.x >> {{ shift }})) * shape.z + group;
}
int get_tile_or_zeros(ivec3 shape, int example, ivec2 at, int group) {
    bool is_inside = all(lessThan(uvec2(at), uvec2(shape.xy)));
    return is_inside ? get_tile(shape, example, at, group) : (example + 1) * count_image_tiles(shape) - 1;
}
{% endif %}
