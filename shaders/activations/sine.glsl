// y = sin z, from its series: within 3e-7 up to |z| = 100 and 2e-6 up to 100,000, and then only
// bounded. GLSL specifies no precision for sin, and some drivers give it only four digits.
float sine_value(float z) {
    float half_turns = floor(z * 0.31830989 + 0.5);
    // Pi in two parts, of which the first multiplies exactly. The clamp bounds what a huge z gives.
    float r = clamp((z - half_turns * 3.140625) - half_turns * 9.6765359e-4, -1.6, 1.6), q = r * r;
    float tail = 1.0 / 5040.0 - q * (1.0 / 362880.0 - q * (1.0 / 39916800.0));
    float sine = r - r * q * (1.0 / 6.0 - q * (1.0 / 120.0 - q * tail));
    return sine * (1.0 - 4.0 * fract(0.5 * half_turns));
}
float sine_derivative(float z) { return sine_value(z + 1.57079633); }
