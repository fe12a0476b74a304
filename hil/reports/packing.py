"""Curves as a page stores them: about one byte for each point. `unpacked` in charts.js reads them."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hil.recording.deflate import deflated

LEAST_LEVELS, MOST_LEVELS = 2000, 2**30  # from a curve's lowest value to its highest


def packed(values: ArrayLike, coarsest: float = 1.0) -> dict[str, Any]:
    """Rounded to a power of ten; then the changes from point to point, deflated. Level 0 is a gap."""
    values = np.asarray(values, float)
    is_known = np.isfinite(values)
    known = values if is_known.all() else values[is_known]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    fine = max((high - low) / LEAST_LEVELS, max(abs(low), abs(high)) * 1e-7, 1e-9)
    step = max(min(10.0 ** math.floor(math.log10(fine)), coarsest), high / MOST_LEVELS - low / MOST_LEVELS)
    base = float(np.rint(low / step))
    levels = np.zeros(len(values) + 1, np.int32)
    levels[1:][slice(None) if known is values else is_known] = np.rint(known / step) - base + 1
    changes = np.diff(levels)
    first, changes[:1] = int(levels[:2].sum()), 0
    largest = np.abs(changes).max(initial=0)
    width = 1 if largest < 2**7 else 2 if largest < 2**15 else 4
    data = base64.b64encode(deflated(changes.astype(f"<i{width}"))).decode()
    return {"step": step, "base": base - 1, "first": first, "width": width, "changes": data}
