// A mock of the preamble that TouchDesigner adds to a GLSL TOP's pixel shader.
#define TD_NUM_2D_INPUTS INPUT_COUNT
#if TD_NUM_2D_INPUTS > 0
uniform sampler2D sTD2DInputs[TD_NUM_2D_INPUTS];
#endif
struct TDTexInfo { vec4 res; vec4 depth; };
const TDTexInfo uTDOutputInfo = TDTexInfo(vec4(1.0 / WIDTH, 1.0 / HEIGHT, WIDTH, HEIGHT), vec4(1.0));
#define vUV vec3(gl_FragCoord.xy * uTDOutputInfo.res.xy, 0.0)
// The tests undo this, so a colour that did not go through it comes out wrong.
vec4 TDOutputSwizzle(vec4 colour) { return colour.abgr; }

EXPORT
