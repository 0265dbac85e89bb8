"""Arrays in the form that the page's `unpack` reads."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(values: NDArray[Any]) -> dict[str, str]:
    """An array, deflated and in base64."""
    kind = "<u2" if values.dtype == np.uint16 else "<f4" if values.dtype.kind == "f" else "<i4"
    deflated = zlib.compress(values.astype(kind).tobytes(), 1)
    return {"packed": kind[1:], "text": base64.b64encode(deflated).decode()}
