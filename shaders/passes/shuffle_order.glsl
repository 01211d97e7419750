// The shuffled order itself, for data that the host must gather. A float holds 16 bits safely.
#include "common/shuffle.glsl"
uniform uint epoch;
uniform int start;

void run(int fragment) {
    prepare_shuffle(derive_epoch_key(epoch));
    int row = shuffle_position(start + fragment);
    result[0] = vec4(row >> 16, row & 0xffff, 0.0, 0.0);
}
