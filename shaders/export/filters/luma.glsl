#include "common/mask_outside.glsl"
// BT.601, in the full range.
float luma(vec3 rgb) { return dot(rgb, vec3(0.299, 0.587, 0.114)); }
