// Pending sums: see Terms in shaderlearn/plans/sums.py.
#include "passes/quad_order.glsl"

struct Terms { sampler2DArray texels; vec3 fold; ivec4 order; int first_attachment; };
#define LENGTH(terms) terms.order.x
#define TERM(terms, sum, term, attachment) FETCH(terms, terms.first_attachment + attachment, get_term_index(terms.order, sum, term))

// `order` is (terms in a sum, segments in quad order, segments from one sum to the next, first
// texel). A segment's terms are contiguous, except in quad order, where each quad holds the same
// term of four segments.
int get_term_index(ivec4 order, int sum, int term) {
    int segment = sum * order.z;
    int in_quads = quad_order((segment & ~3) * order.x + 4 * term + (segment & 3));
    return order.w + (segment < order.y ? in_quads : segment * order.x + term);
}
