import numpy as np
import pytest
from batches import picture
from PIL import Image


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Two classes of photos, with every kind of file that torchvision reads in its own way."""
    root = tmp_path_factory.mktemp("folder")
    turned = Image.Exif()
    turned[0x0112] = 6
    for number, name in enumerate(["cat", "dog"]):
        (own := root / name).mkdir()
        photos = [Image.fromarray(picture(20 * number + i, 50 + 3 * i, 81 - i)) for i in range(14)]
        photos[0].save(own / "plain.jpg")
        photos[1].save(own / "rotated.JPEG", exif=turned)
        photos[2].convert("L").save(own / "grey.jpg")
        photos[3].convert("CMYK").save(own / "cmyk.jpg")
        photos[4].save(own / "progressive.jpg", progressive=True)
        photos[5].save(own / "rotated.png", exif=turned)
        photos[6].convert("P").save(own / "palette.png")
        Image.fromarray(picture(7, 60, 70, 4)).save(own / "alpha.png")
        Image.fromarray(picture(8, 60, 70, 4) * np.uint8([0, 0, 0, 1])).save(own / "only-alpha.png")
        Image.fromarray(picture(9, 60, 70)[..., 0] * np.uint16(257)).save(own / "deep.png")
        photos[10].save(own / "rotated.tiff", exif=turned)
        photos[11].save(own / "lossy.webp")
        photos[12].save(own / "plain.bmp")
        photos[13].save(own / "really-png.jpg", "PNG")
    return root


@pytest.fixture(scope="session")
def paths(folder):
    return sorted(map(str, folder.glob("cat/*")))
