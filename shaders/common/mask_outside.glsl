// The value at a pixel, or zero if that lies outside an image of this size.
vec4 mask_outside(vec4 value, ivec2 pixel, ivec2 size) {
    return all(greaterThanEqual(pixel, ivec2(0))) && all(lessThan(pixel, size)) ? value : vec4(0.0);
}
