// Rows of the layered plan's matrices: the grid's input, and the gradient of the loss in its output.
uniform Buffer inputs, gradients;
uniform int inputs_stride, gradients_stride;

#define FETCH_ROW(matrix, stride, row, group) FETCH(matrix, row % {{ tile_rows }}, row / {{ tile_rows }} * stride + group)
