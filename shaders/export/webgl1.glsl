// Built-in functions that GLSL ES 1.00 lacks. An export keeps only those that it calls.
float sinh(float x) { return 0.5 * (exp(x) - exp(-x)); }
float cosh(float x) { return 0.5 * (exp(x) + exp(-x)); }
float tanh(float x) { return sign(x) * (2.0 / (1.0 + exp(-2.0 * abs(x))) - 1.0); }
float asinh(float x) { return sign(x) * log(abs(x) + sqrt(x * x + 1.0)); }
float acosh(float x) { return log(x + sqrt(x * x - 1.0)); }
float atanh(float x) { return 0.5 * log((1.0 + x) / (1.0 - x)); }
float round(float x) { return floor(x + 0.5); }
float trunc(float x) { return sign(x) * floor(abs(x)); }
