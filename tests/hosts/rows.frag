// Pixel (i, j) gets output j for row i of the table.
EXPORT

uniform highp sampler2D table;
out vec4 colour;
void main() {
    float x[INPUTS], y[OUTPUTS];
    for (int i = 0; i < INPUTS; ++i) x[i] = texelFetch(table, ivec2(i, gl_FragCoord.x), 0).r;
    predict(x, y);
    colour = vec4(y[int(gl_FragCoord.y)]);
}
