// Compiled, never drawn: it isolates an error in the user's GLSL from all other code.
{{ definitions }}

void run(int fragment) { result[0] = vec4(0.0); }
