// Randomness is a pure function of (seed, epoch, index), so every plan draws the same numbers.
uniform uint seed;

// The multipliers are those of Chris Wellons's public-domain "lowbias32".
uint scramble(uint x) {
    x = (x ^ (x >> 16)) * 0x7feb352du;
    x = (x ^ (x >> 15)) * 0x846ca68bu;
    return x ^ (x >> 16);
}

uint derive_subkey(uint key, uint index) { return scramble(key + (index + 1u) * 0x9e3779b9u); }
uint derive_epoch_key(uint epoch) { return derive_subkey(seed, epoch); }
