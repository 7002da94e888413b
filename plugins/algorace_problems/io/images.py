"""Reading an image as 8-bit grey levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from algorace_problems.io.files import SourceFile
from algorace_problems.matrices import validate_matrix


def read_grey_image(file: SourceFile[Any]) -> NDArray[np.uint8]:
    with file.open_seekable() as stream:
        try:
            with Image.open(stream) as stored:
                image = ImageOps.exif_transpose(stored)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            cause = "unknown format" if isinstance(error, UnidentifiedImageError) else error
            raise file.make_error(f"cannot be read as an image: {cause}") from None
    if image.mode[0] not in "IF":
        return np.asarray(image.convert("L"))
    # Pillow would clip images of more than 8 bits at 255, so rescale their range instead.
    pixels = validate_matrix(file.name, np.asarray(image, np.float64))
    return np.rint((pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1))).astype(np.uint8)
