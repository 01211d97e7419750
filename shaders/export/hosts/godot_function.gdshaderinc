// Save this as a .gdshaderinc file, and #include it in a shader of any type.
{% include "export/function.glsl" %}
