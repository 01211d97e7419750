"""Images as people save them."""

import struct

import numpy as np
import OpenImageIO as oiio
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from shaderlearn.io import images

RAMP = np.linspace(0, 1, 24).reshape(4, 6)
FINE = np.dstack([RAMP, 1 - RAMP, RAMP[::-1]])
COLOURS = np.rint(255 * FINE).astype(np.uint8)


def read_still(source, **options):
    (frame,) = images.read(source, **options).frames
    assert frame.dtype == np.float32
    return frame


def write_file(path, pixels, dtype="uint16", **attributes):
    pixels = np.atleast_3d(np.float32(pixels))
    spec = oiio.ImageSpec(*pixels.shape[1::-1], pixels.shape[2], dtype)
    for name, value in attributes.items():
        spec.attribute(f"oiio:{name}", value)
    file = oiio.ImageOutput.create(str(path))
    assert file.open(str(path), spec)
    assert file.write_image(pixels)
    file.close()
    return path


def encode_srgb(linear):
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("a.png", Image.fromarray(COLOURS), COLOURS / 255),
        ("a.png", Image.fromarray(COLOURS).convert("RGBA"), COLOURS / 255),
        ("a.gif", Image.fromarray(COLOURS).quantize(), COLOURS / 255),
        ("a.tif", Image.fromarray(COLOURS).convert("CMYK"), COLOURS / 255),
        ("a.png", Image.fromarray(COLOURS[..., 0]), COLOURS[..., :1] / 255),
        ("a.png", Image.fromarray(RAMP > 0.5), RAMP[..., None] > 0.5),
        ("a.png", Image.fromarray(np.uint16(RAMP * 65535)), RAMP[..., None]),
        ("a.pgm", Image.fromarray(np.uint16(RAMP * 65535)), RAMP[..., None]),
        ("a.tif", Image.fromarray((RAMP * 655.35).astype(">u2")), RAMP[..., None] / 100),
        ("a.tif", Image.fromarray(np.float32(RAMP)), RAMP[..., None]),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_every_mode_is_read_at_its_own_depth(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    np.testing.assert_allclose(read_still(tmp_path / name), expected, atol=2e-5)


def test_every_type_of_transparency_is_premultiplied(tmp_path):
    grey = np.uint8([[10, 200]])
    for image, options, expected in [
        (Image.fromarray(np.uint8([[[255, 102, 0, 51]]])), {}, [[[0.2, 0.08, 0, 0.2]]]),
        (Image.fromarray(np.uint8([[[102, 51]]])), {}, [[[0.08, 0.2]]]),
        (Image.fromarray(grey), {"transparency": 10}, [[[0, 0], [200 / 255, 1]]]),
        (
            Image.fromarray(grey).convert("P"),
            {"transparency": 10},
            [[[0] * 4, [200 / 255] * 3 + [1]]],
        ),
        (Image.fromarray(np.uint16([[9, 65535]])), {"transparency": 9}, [[[0, 0], [1, 1]]]),
    ]:
        image.save(tmp_path / "a.png", **options)
        np.testing.assert_allclose(read_still(tmp_path / "a.png"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "bits"), [("a.png", 16), ("a.ppm", 16), ("a.tif", 16), ("a.TIF", 12), ("a.dpx", 10)]
)
def test_deep_colour_keeps_its_depth(tmp_path, name, bits):
    path = write_file(tmp_path / name, FINE, BitsPerSample=bits)
    np.testing.assert_allclose(read_still(path), FINE, atol=2.0**-bits)


def test_twelve_bit_grey_as_a_file_and_as_an_image(tmp_path):
    path = write_file(tmp_path / "a.tif", RAMP, BitsPerSample=12)
    for source in path, Image.open(path):
        np.testing.assert_allclose(read_still(source)[..., 0], RAMP, atol=2**-12)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", ">u2", "i4", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("inverted", [False, True])
def test_a_tiffs_depth_sign_and_polarity_decide_white(tmp_path, dtype, inverted):
    path, full = tmp_path / "a.tif", 1 if "f" in dtype else np.iinfo(dtype).max
    photometric = "miniswhite" if inverted else "minisblack"
    tifffile.imwrite(path, (full * RAMP).astype(dtype), photometric=photometric)
    expected, error = 1 - RAMP if inverted else RAMP, max(1e-3, 1 / full if full > 1 else 0)
    np.testing.assert_allclose(read_still(path)[..., 0], expected, atol=error)
    if dtype in (("u1", "u2", "f4") if inverted else ("i1", "u2", ">u2", "i2", "i4", "u4", "f4")):
        np.testing.assert_allclose(read_still(Image.open(path))[..., 0], expected, atol=error)


def test_signed_values_that_use_their_whole_range():
    result = images.read(np.int16(65535 * RAMP - 32768))
    np.testing.assert_allclose(result.frames[0, ..., 0], RAMP, atol=2e-5)
    assert "black is -32,768" in result.notes[0]


@pytest.mark.parametrize("brightest", [1.01, 1.9, 300])
def test_the_white_of_floats_is_one(tmp_path, brightest):
    pixels = np.float32(np.where(RAMP == 1, brightest, RAMP))
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    for source in tmp_path / "a.tif", Image.fromarray(pixels), pixels:
        np.testing.assert_allclose(read_still(source)[..., 0], RAMP, atol=1e-6)
        assert "clipped" in images.read(source).notes[0]


@pytest.mark.parametrize("dtype", [np.float32, np.uint16, np.int32, np.int64])
def test_another_white_is_asked_for_and_not_guessed(dtype):
    pixels = np.dstack([COLOURS, np.full((4, 6), 51)]).astype(dtype)
    with pytest.raises(ValueError, match=r"from 0 to 255.*white="):
        images.read(pixels)
    expected = np.dstack([0.2 * COLOURS / 255, np.full((4, 6), 0.2)])
    np.testing.assert_allclose(read_still(pixels, white=255), expected, atol=1e-6)


def test_deep_alpha_is_multiplied_in_once(tmp_path):
    expected = [[[0.2, 0.1, 0, 0.25]]]
    for extra, values in ("assocalpha", expected), ("unassalpha", [[[0.8, 0.4, 0, 0.25]]]):
        stored = np.uint16(65535 * np.array(values))
        tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extrasamples=[extra])
        np.testing.assert_allclose(read_still(tmp_path / "a.tif"), expected, atol=1e-4)
    path = write_file(tmp_path / "a.png", values, UnassociatedAlpha=1)
    np.testing.assert_allclose(read_still(path), expected, atol=1e-4)
    np.testing.assert_allclose(read_still(path, is_colour=False), values, atol=1e-4)


def test_linear_light_is_encoded_unless_it_is_data(tmp_path):
    path = write_file(tmp_path / "a.exr", FINE, "float")
    np.testing.assert_allclose(read_still(path), encode_srgb(FINE), atol=1e-6)
    np.testing.assert_allclose(read_still(path, is_colour=False), FINE, atol=1e-6)


def build_swapped_linear_profile():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    curve = profile.index(b"para")
    return profile[:curve] + b"para" + bytes(8) + struct.pack(">I", 1 << 16) + profile[curve + 16 :]


def test_colour_profiles_are_applied(tmp_path):
    profile = build_swapped_linear_profile()
    Image.fromarray(COLOURS).save(tmp_path / "a.png", icc_profile=profile)
    tifffile.imwrite(
        tmp_path / "a.tif", np.uint16(65535 * FINE), photometric="rgb", iccprofile=profile
    )
    for name, values in ("a.png", COLOURS / 255), ("a.tif", FINE):
        expected = encode_srgb(values[..., [1, 0, 2]])
        np.testing.assert_allclose(read_still(tmp_path / name), expected, atol=1.5 / 255)
        np.testing.assert_allclose(read_still(tmp_path / name, is_colour=False), values, atol=1e-4)
    Image.fromarray(COLOURS).save(tmp_path / "a.png", icc_profile=b"damaged")
    np.testing.assert_allclose(read_still(tmp_path / "a.png"), COLOURS / 255, atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_upright(tmp_path, orientation):
    image, exif = Image.fromarray(COLOURS), Image.Exif()
    exif[0x0112] = image.getexif()[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image)) / 255
    for name in "a.png", "a.tif", "a.webp":
        Image.fromarray(COLOURS).save(tmp_path / name, exif=exif, lossless=True)
    Image.fromarray(np.uint16(257) * COLOURS[..., 0]).save(tmp_path / "deep.png", exif=exif)
    tags = [(0x0112, "H", 1, orientation)]
    tifffile.imwrite(
        tmp_path / "deep.tif", np.uint16(257) * COLOURS, photometric="rgb", extratags=tags
    )
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(
            read_still(path)[..., 0], expected[..., 0], atol=1e-6, err_msg=path.name
        )
        assert images.read(path).size == expected.shape[1::-1]


def test_no_other_tag_matters(tmp_path):
    """The GPS directory has an altitude of -12 m, as a signed fraction."""
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2)
    exif += struct.pack("<HHIIHHIII", 0x0112, 3, 1, 6, 0x8825, 4, 1, 38, 0)
    exif += struct.pack("<HHHIIIii", 1, 6, 10, 1, 56, 0, -12, 1)
    Image.fromarray(COLOURS).save(tmp_path / "a.jpg", exif=exif)
    stored = np.asarray(Image.open(tmp_path / "a.jpg")) / 255
    np.testing.assert_allclose(read_still(tmp_path / "a.jpg"), np.rot90(stored, -1), atol=1e-6)
    Image.fromarray(COLOURS).save(tmp_path / "a.png", exif=b"Exif\0\0damaged")
    np.testing.assert_allclose(read_still(tmp_path / "a.png"), COLOURS / 255, atol=1e-6)


def test_pages_and_a_phones_second_image_are_no_animation(tmp_path):
    first, second = Image.fromarray(COLOURS), Image.fromarray(255 - COLOURS)
    for name in "a.tif", "a.mpo":
        first.save(tmp_path / name, save_all=True, append_images=[second])
        assert read_still(tmp_path / name).shape == (4, 6, 3)
    tifffile.imwrite(tmp_path / "b.tif", np.uint16([65535 * RAMP] * 2), photometric="minisblack")
    for name in "a.tif", "b.tif":
        assert "only the first" in images.read(tmp_path / name).notes[0]


def test_a_large_image_is_whole_unless_a_size_is_asked_for():
    pixels = np.random.default_rng(0).random((1500, 1000), np.float32)
    np.testing.assert_array_equal(read_still(pixels)[..., 0], pixels)
    small = Image.fromarray(pixels).resize((500, 750), Image.Resampling.LANCZOS)
    result = read_still(pixels, max_pixels=lambda frames: 500 * 750)
    np.testing.assert_allclose(result[..., 0], np.clip(small, 0, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.zeros((3, 8, 8)), "its shape is"),
        (np.zeros(5), "its shape is"),
        (np.zeros((0, 4)), "0 pixels"),
        (np.zeros((1001, 1, 1, 1)), "1,001 frames"),
        (np.broadcast_to(0.0, (999, 2000, 2000, 3)), "in all its frames"),
        (np.zeros((2, 2), complex), "complex"),
        (np.full((2, 2), np.inf), "not finite"),
        (np.uint8(RAMP > 0.5), "from 0 to 1,"),
        (2 * RAMP - 1, "from -1 to 1"),
    ],
)
def test_arrays_that_are_not_images_are_rejected(array, reason):
    with pytest.raises(ValueError, match=reason):
        images.read(array)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.exr"])
def test_a_deep_file_that_is_truncated_is_rejected(tmp_path, name):
    path = write_file(tmp_path / name, np.random.default_rng(0).random((64, 64, 3)))
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(ValueError, match=r"^cannot read .*$"):
        images.read(path)
