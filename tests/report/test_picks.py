"""What the page of ``mossart select`` shows."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

from mossart_opt import MoSSaRT
from mossart_opt.files import read_data
from mossart_opt.report import to_html
from mossart_opt.report.document import Table
from mossart_opt.report.maps import plane_from_distances, uncrowded
from mossart_opt.report.picks import picks_document
from mossart_opt.report.picks_bars import column_bars
from mossart_opt.report.picks_figures import coverage_curves
from mossart_opt.report.picks_tables import Picks, picks_record

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "colour": RNG.choice(["Red", "<b>", None], 200),
        "town": RNG.choice([*"abcdefghijkl"], 200),
        "income": np.exp(9 + 2 * RNG.normal(size=200)).round(),
        "height": np.r_[17_000, RNG.normal(170, 9, 199)],
        "day": pd.Timestamp("2019-03-01") + pd.to_timedelta(RNG.integers(0, 1500, 200), "D"),
    }
)


@pytest.fixture(scope="module")
def picks(tmp_path_factory):
    FRAME.to_csv(path := tmp_path_factory.mktemp("picks") / "t.csv", index=False)
    data = read_data(path, mixed=True)
    return Picks(data, MoSSaRT(10).fit(data.features), np.ones(200))


def table_with(picks, name):
    tables = [block for block in picks_document(picks, {}).blocks if type(block) is Table]
    (table,) = [table for table in tables if name in table.columns]
    return [[cell.text for cell in row] for row in table.rows]


def test_every_bar_is_labelled_with_its_share(picks):
    bars = {
        b.columns[0]: {r[0].text: (r[1].text, r[2].text) for r in b.rows}
        for b in column_bars(picks)[0]
    }
    shares = [
        f"{(frame['colour'] == 'Red').mean():.0%}" for frame in (FRAME, FRAME.iloc[picks.indices])
    ]
    assert [*bars["colour"]["Red"]] == shares
    assert set(bars["colour"]) == {"Red", "<b>", "(missing)"}
    assert "5 others" in bars["town"]
    assert "2020 to 2021" in bars["day"]
    assert max(int(rows.strip("<%")) for rows, _ in bars["income"].values()) < 35
    page = to_html(picks_document(picks, {}))
    assert len(re.findall(r'%"></i>[^<]+%</div>', page)) == 2 * sum(map(len, bars.values()))
    assert "<b>" not in page


def test_members_belong_to_their_pick_and_the_worst_rows_are_the_farthest(picks):
    model, slot = picks.model, -1
    for row, place, *_ in table_with(picks, ""):
        slot += place == "pick"
        assert model.labels_[int(row)] == slot
    assert slot == 9
    worst = [int(row[0]) for row in table_with(picks, "Its pick")]
    assert worst == [row for row in np.argsort(-model.distances_).tolist() if row][:10]


def test_an_outliers_reason_is_in_the_page_and_the_record(picks):
    ((row, score, why),) = table_with(picks, "Score")
    (outlier,) = picks_record(picks)["outlier_reasons"]
    assert (row, "height holds 17000" in why) == ("0", True)
    assert (outlier.column, outlier.value, f"{outlier.score:.4g}") == ("height", 17_000, score)


def test_the_curve_falls_to_the_mean_distance_below_that_of_random_rows(picks):
    ours, random = coverage_curves(picks)
    assert ours[-1] == pytest.approx(picks.model.coverage_.mean_distance)
    assert (np.diff(ours) < 0).all()
    assert (ours < random).all()


def test_a_map_keeps_a_planes_distances_and_skew_does_not_collapse_it():
    def filled_cells(places):
        return np.count_nonzero(np.histogram2d(*places.T, 10)[0])

    points = np.exp(2.5 * RNG.normal(size=(500, 2)))
    places = plane_from_distances(cdist(points, points[:50]))
    np.testing.assert_allclose(pdist(places), pdist(points), rtol=1e-3, atol=1e-3)
    assert filled_cells(uncrowded(places, 500)) > 3 * filled_cells(places)
