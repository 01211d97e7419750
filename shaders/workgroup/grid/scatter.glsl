// Adds each row's gradient to the corners of its cell. The dispatch's second axis is the level.
{% include "workgroup/grid/sums.glsl" %}
{% include "workgroup/grid/visits.glsl" %}

// Returns the sign of the overflow, or 0.
int add_to_word(int word, int index, int term) {
    int before = atomicAdd(SUM_WORD(word, index), term), after = before + term;
    return ((before ^ after) & (term ^ after)) < 0 ? sign(term) : 0;
}

void add_to_sum(int index, float term) {
    bool is_small = abs(term) < 16384.0;
    int carry = add_to_word(is_small ? 0 : 1, index, int(roundEven(is_small ? 65536.0 * term : term)));
    if (is_small && carry != 0) carry = add_to_word(1, index, 65536 * carry);
    if (carry != 0) add_to_word(2, index, carry);
}

void run() {
    int level = replica;
    float scale = get_scale();
    // Neighbouring invocations add to neighbouring words.
    FOR_EACH(term_index, row_count * CORNER_COUNT * FEATURES) {
        uint index = uint(term_index);
        int feature = int(index % uint(FEATURES)), row = int(index / uint(FEATURES * CORNER_COUNT));
        int column = level * FEATURES + feature;
        vec4 point = get_point(row), corner = get_corner(int(index / uint(FEATURES) % uint(CORNER_COUNT)));
        float weight = grid_corner_weight(grid_cell_fraction(point, grid_resolution(level)), corner);
        float term = lookups[row * LOOKUP_SIZE + 1 + (column >> 2)][column & 3] * scale * weight;
        if (term != 0.0) add_to_sum(get_entry_texel(point, level, corner) * min(FEATURES, 4) + feature, term);
    }

    // The target lacks the previous step's changes to the large levels.
    if (level == 0) FOR_EACH(visit, visit_count) {
        int texel = visited_texels[visit];
        if (texel >= 0) {
            store_state(texel, load_state(texel));
            claims[texel - swept_texels] = 0;
        }
    }
}
