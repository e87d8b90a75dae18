"""SSPVS with the encoded text added at every stage (equations 7 and 8)."""

from vsumbench.baselines.models.sspvs import Sspvs


class SspvsText(Sspvs):
    reads_text = True


MODEL = SspvsText
