"""Correcting any method's PDFs with held-out galaxies."""

from zloom_stages.recalibrate.stage import Recalibrate

STAGES = (Recalibrate,)
