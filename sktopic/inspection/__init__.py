"""Read a fitted model: look-ups, effects, plots and a report.

Everything here takes a fitted model, a pipeline that ends in one or a search that refitted one,
and numbers topics as `components_` does.
"""

__all__: list[str] = []
