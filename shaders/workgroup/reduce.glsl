// The sum over all invocations, in a fixed order. It uses INVOCATION_COUNT vec4s of the workspace
// from `offset`, and INVOCATION_COUNT is a multiple of 16.
vec2 sum_workgroup(vec2 term, int offset) {
    barrier();
    workspace[offset + invocation].xy = term;
    barrier();
    if (invocation < 16) {
        for (int other = invocation + 16; other < INVOCATION_COUNT + zero; other += 16) term += workspace[offset + other].xy;
        workspace[offset + invocation].xy = term;
    }
    barrier();
    vec2 total = vec2(0.0);
    for (int other = 0; other < 16; ++other) total += workspace[offset + other].xy;
    barrier();
    return total;
}
