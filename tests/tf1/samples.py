"""The small arrays and files that the cases read. No part of `feedline.tf1` helps to make them."""

import gzip
import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin


def noise(*shape, dtype=np.uint8):
    """The same scattered values under every version of NumPy."""
    steps = np.arange(np.prod(shape), dtype=np.uint64) + 1
    return ((steps * steps * 2654435761 >> 13) % 256).astype(dtype).reshape(shape)


def photo(height, width, seed=0):
    """Smooth colours with some grain."""
    y, x, c = np.indices((height, width, 3))
    return (
        np.abs((y * (3 + c) + x * (5 - 2 * c) + 37 * seed) % 400 - 200)
        + noise(height, width, 3) // 5
    ).astype(np.uint8)


RAMP = np.array([0, 10, 20, 30], np.uint8).reshape(1, 4, 1)
FIVE = np.arange(1, 6, dtype=np.uint8).reshape(1, 5, 1)
CUBE = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
TINY = noise(3, 4, 3)
LINES = ["1,2.5,a", "2,,b", '3,"4",c', ",0,d"] * 5


def _masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def framed(*payloads):
    heads = [struct.pack("<Q", len(payload)) for payload in payloads]
    return b"".join(
        h + _masked_crc(h) + p + _masked_crc(p) for h, p in zip(heads, payloads, strict=True)
    )


def example(tf, **features):
    """An Example whose kinds follow the first values. `()` is an empty list of integers."""
    kinds = {bytes: ("bytes_list", tf.train.BytesList), float: ("float_list", tf.train.FloatList)}
    built = {}
    for name, values in features.items():
        field, kind = kinds.get(
            type(values[0]) if values else int, ("int64_list", tf.train.Int64List)
        )
        built[name] = tf.train.Feature(**({} if values is None else {field: kind(value=values)}))
    return tf.train.Example(features=tf.train.Features(feature=built)).SerializeToString()


def sequence_example(tf, context, **lists):
    """A SequenceExample, whose lists each have a list of values for each step."""

    def features(**values):
        return tf.train.Example.FromString(example(tf, **values)).features

    built = {
        name: tf.train.FeatureList(feature=[features(step=step).feature["step"] for step in steps])
        for name, steps in lists.items()
    }
    message = tf.train.SequenceExample(
        context=features(**context), feature_lists=tf.train.FeatureLists(feature_list=built)
    )
    return message.SerializeToString()


def written(tf, options, *records):
    with tf.python_io.TFRecordWriter("written", options) as writer:
        for record in records:
            writer.write(record)
        writer.flush()
    return Path("written").read_bytes()


def stop_with(coord, error):
    with coord.stop_on_exception():
        raise error


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def _images():
    rgb = Image.fromarray(photo(37, 45))
    grey, palette = rgb.convert("L"), Image.fromarray(noise(37, 45) % 16)
    palette.putpalette(noise(48).tolist())
    rgba = Image.fromarray(np.dstack([photo(37, 45), noise(37, 45)]))
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", (45455).to_bytes(4))
    turned = Image.Exif()
    turned[0x0112] = 6
    jpeg = encoded(rgb, "JPEG")
    tall = encoded(Image.fromarray(photo(160, 64)), "JPEG", quality=95)
    return {
        **{
            f"{s}.jpg": encoded(rgb, "JPEG", subsampling=":".join(s)) for s in ("444", "422", "420")
        },
        "progressive.jpg": encoded(rgb, "JPEG", progressive=True),
        "grey.jpg": encoded(grey, "JPEG"),
        "cmyk.jpg": encoded(Image.frombytes("CMYK", rgba.size, rgba.tobytes()), "JPEG"),
        "turned.jpg": encoded(rgb, "JPEG", exif=turned),
        "no-end.jpg": jpeg[:-2],
        "cut.jpg": tall[: len(tall) * 2 // 3],
        "tail.jpg": jpeg + b"junk",
        "stray.jpg": jpeg[:-2] + b"\0" * 16 + jpeg[-2:],
        **{f"{image.mode}.png": encoded(image, "PNG") for image in (rgb, rgba, grey, palette)},
        "LA.png": encoded(rgba.convert("LA"), "PNG"),
        "1.png": encoded(Image.fromarray(noise(37, 45) > 99), "PNG"),
        "16.png": encoded(Image.fromarray(noise(37, 45, dtype=np.uint16) * 251), "PNG"),
        "clear.png": encoded(palette, "PNG", transparency=3),
        "gamma.png": encoded(rgb, "PNG", pnginfo=gamma),
        "cut.png": encoded(rgb, "PNG")[:-200],
        **{f"{image.mode}.bmp": encoded(image, "BMP") for image in (rgb, rgba, grey, palette)},
        "cut.bmp": encoded(rgb, "BMP")[:-200],
        "still.gif": encoded(palette, "GIF"),
        "moving.gif": encoded(palette, "GIF", save_all=True, append_images=[palette.rotate(180)]),
    }


def write_all():
    """Fills the current folder."""
    records = framed(b"abc", b"", b"hello")
    files = {
        "a": b"first",
        "b": b"second\0",
        "empty": b"",
        "lines": b"\xef\xbb\xbfhead\r\none\n\nin\rner\r\r\nlast",
        "ended": b"head\ntwo\n",
        "lone-cr": b"x\n\r",
        "head-only": b"head\n",
        "quoted": b'"a\nb",c\n',
        "digits": b"0123456789abcdefg",
        "digits.gz": gzip.compress(b"0123456789abcdefg"),
        "digits.zz": zlib.compress(b"0123456789abcdefg"),
        "records": records,
        "records.gz": gzip.compress(records),
        "records.zz": zlib.compress(records),
        "twice.gz": gzip.compress(records) * 2,
        "bad-data": records[:-6] + b"X" + records[-5:],
        "bad-length": records[:19] + b"\1" + records[20:],
        "cut-data": records[:-6],
        "cut-crc": records[:-1],
        "cut-header": records[:40],
        **_images(),
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
    Path("folder").mkdir()
    for name in ("cat/1.txt", "cat/.hidden", "dog/2.txt", "[x]/3.txt"):
        (path := Path("classes", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("é\r\nb\n", "utf-8", newline="")
    _write_datasets()


def _write_datasets():
    """What the five programs read."""
    for folder in ("pets", "glyphs"):
        Path(folder).mkdir()
    listed = []
    for i in range(12):
        path = f"pets/{'cat' if i % 2 else 'dog'}.{i}.jpg"
        Image.fromarray(photo(150 + 17 * i, 330 - 13 * i, i)).save(path, quality=90)
        Image.fromarray(photo(20, 18, i)).save(f"glyphs/{i:02}_{i % 10}.bmp")
        listed.append(f"{path} {i % 2}\n")
    Path("pets.txt").write_text("".join(listed))
    rows = [f"{i},{i / 8},{'' if i % 7 else -i},{i % 3}\n" for i in range(200)]
    Path("table.csv").write_text("id,x,y,label\n" + "".join(rows))
    cifar = noise(40, 3073)
    cifar[:, 0] = np.arange(40)
    cifar.tofile("cifar.bin")
