"""A report on a fitted model, as one HTML file."""
