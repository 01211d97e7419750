// Each fragment adds up the weights of `fan_in` rows of the data, from `first_row` up to `end_row`.
uniform Table data;
uniform int first_row, end_row, fan_in;

void run(int fragment) {
    int row = first_row + fragment * fan_in, end = min(row + fan_in, end_row);
    result[0] = vec4(0.0);
    do {
        result[0].x += TEXEL(data, row * {{ layout.texels }} + {{ layout.weight_column // 4 }})[{{ layout.weight_column % 4 }}];
    } while (++row < end);
}
