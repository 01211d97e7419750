// A keyed permutation of 0 .. rows - 1, with no table and no loop.
// A round permutes the indices under the largest power of two that fits, which are more than half,
// then mirrors the range so that the next round reaches the rest. The two ends may barely overlap,
// so between pairs of rounds a riffle brings them together. With only two pairs, some epochs of
// sorted data had visibly unbalanced batches.
#include "common/hash.glsl"

uniform int rows;
uniform int shuffle_bits;  // floor(log2(rows))

uvec4 pair_keys[3];  // (offset, offset, factor, factor)
int rotation;

uvec4 derive_pair_keys(uint key, uint pair) {
    uvec2 offsets = uvec2(derive_subkey(key, 2u * pair), derive_subkey(key, 2u * pair + 1u));
    return uvec4(offsets, (offsets >> 16 | offsets << 16) * 0x2c1b3c6du | 1u);
}

void prepare_shuffle(uint key) {
    pair_keys[0] = derive_pair_keys(key, 0u);
    pair_keys[1] = derive_pair_keys(key, 1u);
    pair_keys[2] = derive_pair_keys(key, 2u);
    rotation = min(int(float(derive_subkey(key, 6u) >> 8) * (1.0 / 16777216.0) * float(rows)), rows - 1);
}

uint apply_round(uint index, uint offset, uint factor) {
    uint mask = (1u << shuffle_bits) - 1u;
    uint mixed = (index * factor + offset) & mask;
    mixed ^= mixed >> ((shuffle_bits + 1) >> 1);
    return uint(rows - 1) - (index <= mask ? mixed : index);
}

uint apply_round_pair(uint index, uvec4 keys) {
    return apply_round(apply_round(index, keys.x, keys.z), keys.y, keys.w);
}

uint riffle(uint index) {
    uint middle = uint(rows + 1) >> 1;
    return index < middle ? 2u * index : 2u * (index - middle) + 1u;
}

int shuffle_position(int position) {
    uint index = riffle(apply_round_pair(uint(position), pair_keys[0]));
    index = apply_round_pair(riffle(apply_round_pair(index, pair_keys[1])), pair_keys[2]);
    // The rotation makes every row as likely as any other at each position.
    int row = int(index) - rotation;
    return row < 0 ? row + rows : row;
}
