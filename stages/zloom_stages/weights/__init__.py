"""Weights that make a training set resemble a target."""

from zloom_stages.weights.stage import Weights

STAGES = [Weights]
