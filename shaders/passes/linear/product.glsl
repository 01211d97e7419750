// A sparse matrix times a dense one, whose rows are `groups` texels long.
uniform Table runs;     // (first texel of entries in two parts, texels, 0) for each row
uniform Table entries;  // (column, value, column, value)
uniform {{ "Table" if is_table else "Buffer" }} dense;
uniform int groups;

vec4 fetch_dense(float row, int group) {
    return {{ "TEXEL(dense," if is_table else "FETCH(dense, 0," }} int(row) * groups + group);
}

void run(int fragment) {
    int row = fragment / groups, group = fragment - row * groups;
    ivec3 run_entry = ivec3(TEXEL(runs, row).xyz);
    int offset = (run_entry.x << 16) + run_entry.y, end = offset + run_entry.z;
    result[0] = vec4(0.0);
    do {
        vec4 pair = TEXEL(entries, offset);
        result[0] += pair.y * fetch_dense(pair.x, group) + pair.w * fetch_dense(pair.z, group);
    } while (++offset < end);
}
