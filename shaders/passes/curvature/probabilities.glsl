// Turns a logit into (p, 1 - p, the row's weight). 1 - p is summed from the other classes, as a
// subtraction would lose it once p is near 1.
uniform Buffer logits;
uniform int classes;

void run(int fragment) {
    int first = fragment / classes * classes;
    vec2 own = FETCH(logits, 0, fragment).xy;
    float odds = classes == 1 ? exp(min(-own.x, 60.0)) : 0.0;  // a sigmoid's other class has logit 0
    for (int other = first; other < first + classes; ++other) {
        if (other != fragment) odds += exp(min(FETCH(logits, 0, other).x - own.x, 60.0));
    }
    result[0] = vec4(vec2(1.0, odds) / (1.0 + odds), own.y, 0.0);
}
