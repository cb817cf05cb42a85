"""The compressors that need no training."""

from zloom.packing import Sketch
from zloom_stages.compress.quantiles import Quantiles

STAGES = [Sketch, Quantiles]
