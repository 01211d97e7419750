{% from "export/filters/macros.jinja" import format_header %}
#ifdef GL_ES
precision highp float;
precision highp int;
#endif

{{ format_header(name, network, filter, provenance) -}}
// Row 0 of the source and of the result is the image's top.
{% if filter.passes | length > 2 %}
// Draw each {{ name }}_passN in turn into an RGBA float texture of {{ name }}_passN_size, and then {{ name }}.
{% endif %}

{% set passes = filter.passes[1:] %}
{% include "export/filters/functions.glsl" %}
