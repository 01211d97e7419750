// The gradient of l1 * |w| + l2 * w^2, where strength is (l1, l2).
float penalty_gradient(float w, vec2 strength) { return strength.x * sign(w) + 2.0 * strength.y * w; }
