// This vertex's corner of the unit square.
vec2 get_corner() { return vec2(gl_VertexID & 1, gl_VertexID >> 1); }

// From the viewport's unit square to clip space.
vec4 to_clip_space(vec2 uv) { return vec4(2.0 * uv - 1.0, 0.0, 1.0); }
