"""The page's data as JSON, with arrays in the form that its `unpack` reads."""

import base64
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_json(data: object, *, small: bool) -> str:
    """Text that is safe inside a script element. Making it `small` takes some time."""

    def pack(values: NDArray[Any]) -> dict[str, object]:
        kind = "<u2" if values.dtype == np.uint16 else "<f4" if values.dtype.kind == "f" else "<i4"
        raw = values.astype(kind).tobytes()
        text = base64.b64encode(zlib.compress(raw, 3) if small else raw).decode()
        return {"packed": kind[1:], "deflated": small, "text": text}

    # Without "<", no name can end the element or open a comment.
    return json.dumps(data, separators=(",", ":"), default=pack).replace("<", "\\u003c")
