"""A photograph becomes a Shadertoy shader.

The photograph is scikit-learn's flower.jpg, from flickr.com/photos/vultilion, under CC BY 2.0.
"""

from pathlib import Path

from PIL import Image
from sklearn.datasets import load_sample_image

from shaderlearn import fields, plots

original = Image.fromarray(load_sample_image("flower.jpg"))
photo = original.resize((192, 128), Image.Resampling.LANCZOS)
field = fields.fit_image(photo)
print(field.report)
Path("field_image.glsl").write_text(field.export("shadertoy"))

# A network has no pixels, so it can be drawn at any size.
enlarged = photo.resize((384, 256), Image.Resampling.NEAREST)
plots.side_by_side(enlarged, fields.picture(field.model, 384, 256)).save("field_image.png")
