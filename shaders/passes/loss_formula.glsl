{% if loss.custom %}
float {{ loss.name }}_value(float y, float target) { return {{ loss.custom.value }}; }
float {{ loss.name }}_derivative(float y, float target) { return {{ loss.custom.derivative }}; }
{% else %}
#include "losses/{{ loss.name }}.glsl"
{% endif %}
