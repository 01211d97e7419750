{% if split_factor | default(1) > 1 %}
#version 400 core
#extension GL_ARB_derivative_control : require
{% else %}
#version 330 core
{% endif %}
{% include "passes/pass.glsl" %}

layout(location = 0) out vec4 target[{{ attachment_count }}];

void main() {
    int fragment = (int(gl_FragCoord.y) << fragments.z) + int(gl_FragCoord.x) - fragments.x;
    if (fragment < 0 || fragment >= fragments.y) discard;
    if (!evaluate_fragment(fragment)) discard;
{% for attachment in range(attachment_count) %}
    target[{{ attachment }}] = result[{{ attachment }}];
{% endfor %}
}
