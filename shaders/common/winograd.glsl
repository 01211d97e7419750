// Winograd's F(2, 3): two neighbouring outputs of a three-tap filter from four products, not six.
// Four neighbouring inputs become the factors, and the products become the outputs.
mat4 transform_winograd_inputs(vec4 a, vec4 b, vec4 c, vec4 d) { return mat4(a - c, b + c, c - b, b - d); }
mat2x4 transform_winograd_outputs(vec4 a, vec4 b, vec4 c, vec4 d) { return mat2x4(a + b + c, b - c - d); }
