"""A chair of six overlapping boxes becomes a ray-marched Shadertoy shader."""

from pathlib import Path

import trimesh

from shaderlearn import fields, plots

# Each box is given by its minimum and maximum corner.
seat, back = [(-1, -0.1, -1), (1, 0.1, 1)], [(-1, 0, -1), (1, 2, -0.8)]
legs = [[(x, -2, z), (x + 0.25, 0, z + 0.25)] for x in (-0.97, 0.72) for z in (-0.97, 0.72)]
boxes = [seat, back, *legs]

field = fields.fit_sdf(
    trimesh.util.concatenate([trimesh.creation.box(bounds=bounds) for bounds in boxes])
)
print(field.report)
Path("field_shape.glsl").write_text(field.export("shadertoy"))

views = [fields.picture(field.model, 256, 256, seconds) for seconds in (0, 2, 5)]
plots.side_by_side(*views).save("field_shape.png")
