// In a target 4 texels wide, 8 fragments make two 2x2 quads. Swapping two bits of its index,
// which is its own inverse, numbers the lanes of each quad consecutively.
int quad_order(int fragment) { return (fragment & ~6) | ((fragment & 2) << 1) | ((fragment & 4) >> 1); }
