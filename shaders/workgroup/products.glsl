// total += a * b as 16 multiply-adds. Written with *, a compiler may first finish the product from
// zero, which takes four more instructions.
void add_product(inout vec4 total, mat4 a, vec4 b) {
    total = fma(a[3], b.wwww, fma(a[2], b.zzzz, fma(a[1], b.yyyy, fma(a[0], b.xxxx, total))));
}
void add_product(inout vec4 total, vec4 a, mat4 b) { add_product(total, transpose(b), a); }
