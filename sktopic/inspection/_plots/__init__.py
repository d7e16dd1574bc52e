"""Plots of a fitted model, as scikit-learn Display classes."""
