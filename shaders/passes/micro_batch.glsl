// The rows of this draw: a batch, or a micro-batch of a large one.
uniform int offset, count;  // from the batch's first row
uniform float row_scale;    // the factor on the loss of a row of weight 1

// Rows past the end repeat the last one, so they are as finite as real data.
int get_row_position(int row) { return get_batch_start() + offset + min(row, count - 1); }
float get_row_scale(int row) { return row < count ? row_scale : 0.0; }
