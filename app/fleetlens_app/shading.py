"""Pictures of more points and lines than a browser should receive."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fleetlens.series.pixels import line_density
from fleetlens_app.palette import rgba

# More lines than this add nothing that a screen can show.
MOST_LINES = 10_000


class Viewport(NamedTuple):
    x: tuple[float, float]
    y: tuple[float, float]
    width: int
    height: int


def shade_points(points: np.ndarray, layers: np.ndarray, colours: list[str], view: Viewport) -> np.ndarray:
    """Each pixel in the colour ("#rrggbbaa") of its top layer, and the stronger the more points it holds."""
    import datashader  # slow to import

    canvas = datashader.Canvas(view.width, view.height, x_range=view.x, y_range=view.y)
    table = pd.DataFrame({"x": points[0], "y": points[1], "layer": layers.astype(np.float32)}, copy=False)
    pixels = canvas.points(
        table, "x", "y", datashader.summary(top=datashader.max("layer"), n=datashader.count())
    )
    counts = pixels["n"].to_numpy()
    image = rgba(colours)[np.nan_to_num(pixels["top"].to_numpy()).astype(int)]
    strength = 0.6 + 0.4 * np.log1p(counts) / np.log1p(max(counts.max(), 1))
    image[..., 3] = image[..., 3] * strength * (counts > 0)
    return image.view(np.uint32)[..., 0]


def shade_lines(values: np.ndarray, rows: np.ndarray, colour: str, view: Viewport) -> np.ndarray:
    """The lines ``values[rows]``, the stronger where more of them pass. ``view.x`` is in steps."""
    import datashader
    import xarray

    counts = line_density(values, rows, view.x, view.y, (view.height, view.width))
    grid = xarray.DataArray(counts.astype(np.uint32), dims=["y", "x"])
    faintest = int(40 + 214 / len(rows) ** 0.5)  # At 255 Datashader fills the empty pixels too.
    return datashader.transfer_functions.shade(
        grid, cmap=colour, how="eq_hist", min_alpha=faintest
    ).to_numpy()


def warm_up() -> None:
    """Datashader compiles at its first call in every process."""
    view = Viewport((0.0, 1.0), (0.0, 1.0), 2, 2)
    shade_points(np.zeros((2, 1), np.float32), np.zeros(1), ["#00000000"], view)
