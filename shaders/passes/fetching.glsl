// Weights for the inline generator, fetched as they are needed.
uniform Table parameters, constants;
uniform int zero;
int first_parameter = 0;  // of the model, among its replicas

vec4 fetch_parameter(int index) { return TEXEL(parameters, first_parameter + index); }
vec4 fetch_constant(int index) { return TEXEL(constants, index); }
