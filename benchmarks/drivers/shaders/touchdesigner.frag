#version 330 core
// The declarations that TouchDesigner adds to a GLSL TOP's pixel shader.
#define TD_NUM_2D_INPUTS 1
uniform sampler2D sTD2DInputs[TD_NUM_2D_INPUTS];
struct TDTexInfo { vec4 res; vec4 depth; };
uniform TDTexInfo uTDOutputInfo;
#define vUV vec3(gl_FragCoord.xy * uTDOutputInfo.res.xy, 0.0)
vec4 TDOutputSwizzle(vec4 colour) { return colour; }

$source
