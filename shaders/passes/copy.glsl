uniform Table source;

void run(int fragment) { result[0] = TEXEL(source, fragment); }
