"""Halo masses by stacked weak lensing, and a mock sky with companions and shear."""

from zloom_stages.lensing.sky import Sky
from zloom_stages.lensing.stage import Lensing

STAGES = [Lensing, Sky]
