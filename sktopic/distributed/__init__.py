"""Fit and apply one model on a Dask cluster."""

from sktopic._extras import require

require("distributed", extra="dask")

from sktopic.distributed._fit import fit  # noqa: E402
from sktopic.distributed._transform import transform  # noqa: E402

__all__ = ["fit", "transform"]
