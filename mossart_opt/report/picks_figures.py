"""The figures of ``mossart select``: the map, coverage against k, and sheets of images."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mossart_opt.files import Data
from mossart_opt.problem import Floats, Indices
from mossart_opt.report.document import printable
from mossart_opt.report.maps import frame, plane_from_distances, uncrowded
from mossart_opt.report.picks_tables import Picks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAGE_WIDTH = 9.9  # inches
_DOTS, _LANDMARKS, _MOST_MARKS, _MOST_IN_LEGEND = 4000, 256, 500, 20
_CELLS_OF_A_CURVE = 2**22
_LABEL_HEIGHT = 0.17  # inches, under a tile
_GREY, _INK, _RED = "#94a3b8", "#0f172a", "#dc2626"


def shortened(value: object, length: int = 40) -> str:
    """Return a cell as one short line of plain text."""
    text = f"{value:.7g}" if isinstance(value, float) else "" if value is None else str(value)
    text = printable(" ".join(text.split()))
    return text if len(text) <= length else text[: length - 1] + "…"


def draw_overview(picks: Picks, figure: "Figure") -> None:
    """Draw the map beside the coverage curve."""
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    _draw_map(picks, left)
    _draw_curve(picks, right)


def coverage_curves(picks: Picks) -> tuple[Floats, Floats]:
    """Return the mean distance to the best j picks, and to j random rows, for j up to k."""
    from mossart_opt.selection.coverage import greedy_order

    generator, rows, k = np.random.default_rng(0), picks.ordinary, len(picks.indices)
    rows = rows if len(rows) else picks.indices
    size = min(_DOTS, max(256, _CELLS_OF_A_CURVE // k))
    sample = generator.permutation(rows)[:size]
    shares = np.maximum(picks.weights[sample], np.finfo(float).tiny)
    shares /= shares.sum()
    table = picks.distances(sample, picks.indices).T
    if picks.model.order != "coverage":
        table = table[greedy_order(table, shares, picks.n_kept)]
    drawn = np.concatenate([np.resize(generator.permutation(rows), k) for _ in range(3)])
    random = picks.distances(sample, drawn).T.reshape(3, k, -1)
    ours = np.minimum.accumulate(table) @ shares
    return ours, (np.minimum.accumulate(random, axis=1) @ shares).mean(axis=0)


def _draw_curve(picks: Picks, axes: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator

    ours, random = coverage_curves(picks)
    counts, marker = 1 + np.arange(len(ours)), "o" if len(ours) <= 15 else ""
    axes.plot(counts, random, color=_GREY, marker=marker, markersize=4, label="random rows")
    axes.plot(counts, ours, color="C0", marker=marker, markersize=4, label="picks")
    axes.set(title="Coverage against k", xlabel="number of picks", ylabel="mean distance to a pick")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5], integer=True, min_n_ticks=1))
    axes.legend(loc="upper right")


def _draw_map(picks: Picks, axes: "Axes") -> None:
    from matplotlib.lines import Line2D

    classes, k = picks.classes, len(picks.indices)
    size = min(_DOTS, 2**24 // max(1, picks.data.samples.shape[1]) + _LANDMARKS)
    dots = np.random.default_rng(0).permutation(np.union1d(picks.ordinary, picks.indices))[:size]
    strays = picks.model.outliers_[:_MOST_MARKS]
    shown = np.concatenate([dots, picks.indices, strays])
    places = uncrowded(plane_from_distances(picks.distances(shown, dots[:_LANDMARKS])), len(dots))
    at_dots, at_picks, at_strays = np.split(places, [len(dots), len(dots) + k])
    palette = _colours(len(classes.names) if classes else 1)

    def colour(indices: Indices, plain: str) -> Any:
        return palette[classes.codes[indices]] if classes else plain

    area = float(np.clip(12_000 / len(dots), 4, 24))
    x, y = at_dots.T
    axes.scatter(x, y, area, colour(dots, _GREY), alpha=0.4, linewidths=0, rasterized=True)
    represents = picks.model.weights_
    areas = represents / represents.mean() * np.clip(4000 / k, 8, 70)
    axes.scatter(
        *(*at_picks.T, np.clip(areas, 8, 400), colour(picks.indices, "C0")),
        edgecolors=_INK,
        linewidths=0.8 if k < 300 else 0.3,
        rasterized=k > _MOST_MARKS,
    )
    keys: dict[str, dict[str, Any]] = {
        "row": {"color": _GREY, "markersize": 4},
        "pick": {"mec": _INK, "color": "C0"},
    }
    if classes:
        keys["pick"]["color"] = "white"
    if len(strays):
        axes.scatter(at_strays[:, 0], at_strays[:, 1], 18, _RED, marker="x", linewidths=0.9)
        keys["set aside"] = {"color": _RED, "marker": "x"}
    entries = list(keys.items())
    if classes and len(classes.names) <= _MOST_IN_LEGEND:
        pairs = zip(classes.names, palette, strict=True)
        entries += [(shortened(name, 16) or "(empty)", {"color": tint}) for name, tint in pairs]
    dot: dict[str, Any] = {"marker": "o", "linestyle": ""}
    handles = [Line2D([], [], **dot | style) for _, style in entries]
    labels = [f" {label}" for label, _ in entries]  # matplotlib hides one that starts with "_"
    layout = {"handletextpad": 0, "handlelength": 1.4, "borderaxespad": 0, "labelspacing": 0.3}
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5, **layout)
    axes.set_title("Map of the rows")
    frame(axes)


def _colours(count: int) -> NDArray[Any]:
    from matplotlib import colormaps

    if count <= 20:
        return np.asarray(colormaps["tab20"](np.r_[0:20:2, 1:20:2][:count]))
    return np.asarray(colormaps["turbo"](np.linspace(0.05, 0.95, count)))


class Sheet:
    """Samples as a grid of images, each above its row number. An index of −1 leaves a gap."""

    def __init__(self, data: Data, indices: Indices, across: int, framed: Indices) -> None:
        self.data, self.indices, self.across, self.framed = data, indices, across, framed
        height, width = self._image(indices[0]).shape[:2]
        self.aspect = float(np.clip(height / width, 0.3, 2))
        self.pitch = self.aspect + _LABEL_HEIGHT * across / PAGE_WIDTH
        self.depth = math.ceil(len(indices) / across) * self.pitch
        self.size = (PAGE_WIDTH, self.depth * PAGE_WIDTH / across + 0.1)

    def draw(self, figure: "Figure") -> None:
        """Draw the sheet. The ``framed`` samples get a blue border."""
        from matplotlib.patches import Rectangle

        figure.set_layout_engine("none")
        axes = figure.add_axes((0.005, 0.005, 0.99, 0.99))
        for place in np.flatnonzero(self.indices >= 0).tolist():
            index = self.indices[place]
            top, left = place // self.across * self.pitch + 0.04, place % self.across + 0.04
            height = 0.92 * self.aspect
            extent = (left, left + 0.92, top + height, top)
            picture = self._image(index)
            axes.imshow(picture, "gray", vmin=0, vmax=1, extent=extent, interpolation="none")
            if index in self.framed:
                axes.add_patch(Rectangle((left, top), 0.92, height, fill=False, ec="C0", lw=2.5))
            label, style = str(self.data.rows[index]), {"size": 7, "color": "#475569"}
            axes.text(left + 0.46, top + height + 0.06, label, style, ha="center", va="top")
        axes.set(xlim=(0, self.across), ylim=(self.depth, 0))
        axes.set_axis_off()

    def _image(self, index: int) -> Floats:
        """Return a sample as (h, w) or (h, w, 3) in [0, 1], with at most about 96 pixels a side."""
        assert self.data.image_shape
        cells: Any = self.data.samples[[index]]
        cells = cells if isinstance(cells, np.ndarray) else cells.toarray()
        image = np.nan_to_num(cells.reshape(self.data.image_shape).astype(float))
        if image.ndim == 3:
            image = image if image.shape[2] in (1, 3, 4) else np.moveaxis(image, 0, 2)
            image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
        step = math.ceil(max(image.shape) / 96)
        image = image[::step, ::step] - image.min()
        return np.asarray(image / (image.max() or 1))
