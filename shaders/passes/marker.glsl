// Drawn before a read, only for its marker: a driver that has stopped drawing leaves a stale one.
void run(int fragment) { result[0] = vec4(0.0); }
