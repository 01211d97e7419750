// Copies each replica's dense parameter texels to the buffer that the other kernels read.
uniform Table parameters;
uniform int texels, first_dense_texel;
layout(std430) restrict writeonly buffer Weights { vec4 weights[]; };

void run() {
    int dense_count = texels - first_dense_texel;
    for (int index = workgroup * INVOCATION_COUNT + invocation; index < dense_count; index += int(gl_NumWorkGroups.x) * INVOCATION_COUNT)
        weights[replica * dense_count + index] = TEXEL(parameters, replica * texels + first_dense_texel + index);
}
