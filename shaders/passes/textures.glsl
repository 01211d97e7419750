// An array of texels, folded into the rows of a texture. `fold` is (1 / width, 1 / height,
// log2 width). A Table is one texture, and a Buffer has an array layer for each attachment.
struct Table { sampler2D texels; vec3 fold; };
struct Buffer { sampler2DArray texels; vec3 fold; };

ivec2 fold_index(int index, int shift) { return ivec2(index & ((1 << shift) - 1), index >> shift); }
vec2 locate(vec3 fold, int index) { return (vec2(fold_index(index, int(fold.z))) + 0.5) * fold.xy; }

// A nearest sample is faster than texelFetch on some drivers, and defined out of range.
#define TEXEL(from, index) textureLod(from.texels, locate(from.fold, index), 0.0)
#define FETCH(from, attachment, index) textureLod(from.texels, vec3(locate(from.fold, index), attachment), 0.0)
