{% include "export/function.glsl" %}
