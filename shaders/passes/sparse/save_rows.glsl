// Saves a micro-batch's inputs, because the next micro-batch overwrites their matrix.
{% include "passes/sparse/tile_rows.glsl" %}

void run(int row) { result[0] = FETCH_ROW(inputs, inputs_stride, row, 0); }
