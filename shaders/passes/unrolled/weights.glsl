// Loads the registers that the inline generator takes its weights from.
uniform Table parameters, constants;

void load_weights(int replica) {
{% for texel in range(network.texels) %}
    w[{{ texel }}] = TEXEL(parameters, replica * {{ network.texels }} + {{ texel }});
{% endfor %}
{% for texel in range(network.constant_texels) %}
    c[{{ texel }}] = TEXEL(constants, {{ texel }});
{% endfor %}
}
