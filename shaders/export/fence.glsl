// Slang inlines every single-use value into one expression, and browsers reject WGSL nested over 512
// deep. It cannot inline across a call with an inout parameter.
void fence(inout vec4 sum) { sum = sum + 0.0; }
