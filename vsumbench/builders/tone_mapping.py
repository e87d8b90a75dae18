"""HDR pictures (HLG and PQ, as phones record them) as an ordinary screen shows them."""

from functools import cache
from typing import Any

import numpy as np

from vsumbench.core.arrays import Array, Floats

PQ, HLG = 16, 18  # FFmpeg's codes for the transfer curves
WHITE_NITS, PEAK_NITS = 203, 1000  # BT.2408's reference white, and the screen that HLG is defined on
KNEE = 0.3  # light up to this share of white stays as it is
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_TABLE_SIDE = 65


def tone_mapped(pixels: Array, curve: int) -> Array:
    """(height, width, 3) code values of BT.2100 become those of BT.709."""
    from PIL import Image

    return np.array(Image.fromarray(pixels).filter(_table(curve)))


@cache
def _table(curve: int) -> Any:
    from PIL.ImageFilter import Color3DLUT

    codes = np.indices([_TABLE_SIDE] * 3).reshape(3, -1)[::-1].T / (_TABLE_SIDE - 1)  # red changes fastest
    nits = _pq_nits(codes) if curve == PQ else _hlg_nits(codes)
    light = (nits / WHITE_NITS @ _BT2020_TO_BT709.T).clip(min=0)
    brightest = light.max(axis=1, keepdims=True).clip(min=1e-9)
    shown = (light * _compressed(brightest) / brightest).clip(max=1) ** (1 / 2.4)
    return Color3DLUT(_TABLE_SIDE, shown.astype(np.float32))


def _pq_nits(codes: Floats) -> Floats:
    power = codes ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_nits(codes: Floats) -> Floats:
    scene = np.where(codes <= 0.5, codes**2 / 3, (np.exp((codes - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return PEAK_NITS * scene * (scene @ _LUMINANCE)[:, None] ** 0.2


def _compressed(light: Floats) -> Floats:
    """The Möbius curve: it leaves the knee with slope 1, and reaches 1 at the peak."""
    above, peak = (light - KNEE).clip(min=0), PEAK_NITS / WHITE_NITS
    bend = 1 / (1 - KNEE) - 1 / (peak - KNEE)
    return np.minimum(light, KNEE) + above / (1 + bend * above)
