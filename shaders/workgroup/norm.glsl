// Adds up the parts of each replica's squared norm.
#include "workgroup/reduce.glsl"
layout(std430) restrict readonly buffer Squares { float squares[]; };
layout(std430) restrict writeonly buffer SquaredNorms { float squared_norms[]; };
uniform int square_count;

void run() {
    float total = 0.0;
    for (int index = invocation; index < square_count; index += INVOCATION_COUNT) total += squares[replica * square_count + index];
    total = sum_workgroup(vec2(total), 0).x;
    if (invocation == 0) squared_norms[replica] = total;
}
