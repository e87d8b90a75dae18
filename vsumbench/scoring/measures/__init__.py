"""The metrics as `evaluate` takes them. To add one, subclass Measure in a new file and list it here."""

from vsumbench.scoring.measures.base import Measure
from vsumbench.scoring.measures.correlation import Correlation
from vsumbench.scoring.measures.highlights import Highlights
from vsumbench.scoring.measures.overlap import FScore

MEASURES: tuple[type[Measure], ...] = (FScore, Correlation, Highlights)
