EXPORT

[[vk::binding(0)]] StructuredBuffer<float> table;
[[vk::binding(1)]] RWStructuredBuffer<float> results;

[numthreads(1, 1, 1)]
void main(uint3 row : SV_DispatchThreadID) {
    float x[INPUTS], y[OUTPUTS];
    for (int i = 0; i < INPUTS; ++i) x[i] = table[INPUTS * row.x + i];
    predict(x, y);
    for (int j = 0; j < OUTPUTS; ++j) results[OUTPUTS * row.x + j] = y[j];
}
