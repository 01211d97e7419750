// The window's colours, and antialiased lines of constant width.
uniform vec3 palette[8];
const vec3 BACKGROUND = vec3(1.0), FOREGROUND = vec3(0.16, 0.17, 0.21);

// Blue at -1, white at 0 and orange at 1.
vec3 get_diverging_colour(float value) {
    return mix(BACKGROUND, value < 0.0 ? palette[0] : palette[1], min(abs(value), 1.0));
}

// This pixel's coverage by a line of `width` pixels along the zero set of a function.
// `local` is the function's (value, dFdx, dFdy).
float get_line_coverage(vec3 local, float width) {
    return clamp(0.5 * width + 0.5 - abs(local.x) / max(length(local.yz), 1e-20), 0.0, 1.0) *
           float(local.yz != vec2(0.0));
}

float get_contour_coverage(float value, float width) {
    return get_line_coverage(vec3(value, dFdx(value), dFdy(value)), width);
}
