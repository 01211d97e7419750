// a / b, for a quotient from 0 to 2^21. Few processors have SIMD integer division.
int divide_integers(int a, int b) {
    int estimate = int(float(a) / float(b)), remainder = a - estimate * b;
    return estimate + int(remainder >= b) - int(remainder < 0);
}
