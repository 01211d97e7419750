#ifdef GL_ES
precision highp float;
#endif

{% include "export/function.glsl" %}
