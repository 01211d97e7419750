{% include "export/function.glsl" %}

{% include "export/views/%s.glsl" % view.type %}
