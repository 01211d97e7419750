{% include "export/views/image.glsl" %}
