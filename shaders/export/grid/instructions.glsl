{# The lines of the header comment that say how to import the grid's file. #}
{% set host_family = host.partition("-")[0] %}
{% if host_family not in ("html", "preview") %}
// Its grid is in {{ grid.label }}, which holds numbers and not colours. Import it linear (not sRGB),
// uncompressed, at its own size of {{ grid.width }} x {{ grid.height }}, and with its alpha left alone (not premultiplied).
{% if host_family == "godot" %}
// In the Import dock, set Compress > Mode to Lossless and Detect 3D > Compress To to Disabled, turn
// off Process > Fix Alpha Border, and reimport. Then assign it to the shader parameter {{ name }}_grid.
{% elif host_family == "touchdesigner" %}
// Load it in a Movie File In TOP with Pre-Multiply RGB by Alpha off, and wire that into the {{ "second" if view.type == "filter" else "first" }} input.
{% elif host_family == "isf" %}
// Give it to the image input {{ name }}_grid.
{% elif host_family == "glsl" %}
// Bind it to {{ name }}_grid as RGBA8, with the NEAREST filter.
{% elif host_family == "wgsl" %}
// Bind it to {{ name }}_grid as rgba8unorm. Change that line's group and binding to suit your own.
{% else %}
// Bind it to {{ name }}_grid as R8G8B8A8_UNORM.
{% endif %}
// If it is missing, altered or from another export, the outputs are 1, 0, 1, 1: magenta.
{% endif %}
