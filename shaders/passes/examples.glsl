// The data: a row holds its features, then its weight, then its labels.
#include "passes/counters.glsl"
uniform Table data;

// begin_epoch(epoch) returns the epoch's key, and must come before get_row_at.
{% if layout.is_shuffled %}
#include "common/shuffle.glsl"
uniform bool in_order;  // while one batch takes all the rows

uint begin_epoch(uint number) {
    uint key = derive_epoch_key(number);
    prepare_shuffle(key);
    return key;
}
int get_row_at(int position) { return in_order ? position : shuffle_position(position); }
{% else %}
#include "common/hash.glsl"
uint begin_epoch(uint number) { return derive_epoch_key(number); }
int get_row_at(int position) { return position - get_window_start(); }
{% endif %}

vec4 fetch_row_texel(int row, int texel) { return TEXEL(data, row * {{ layout.texels }} + texel); }
