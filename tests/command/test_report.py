import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd

from streamlearn._command.report import changes
from streamlearn._command.report.tally import Calibration
from streamlearn._command.report.timeline import Timeline
from streamlearn.events import EventRegressor, replay
from streamlearn.events._scorecard import Scorecard
from tests.command.tables import REPLAY, log, saved


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path("page.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_and_nothing_is_fetched(command):
    table, name, target = log(), "<script>{0}</script>", '"><img/src=x>'
    labels = table["y"].map({True: "<u>yes", False: "<u>no"})
    saved(table.assign(y=labels).rename(columns={"shop": name, "y": target, "known": "<u>{}"}))
    line = f"replay log.csv --target {target} --time at --label-time <u>{{}} --report page.html"
    assert command(line).status == 0
    page = Page()
    assert "svg" in page.tags and not page.tags & {"script", "img", "u", "link"}
    assert not page.attributes & {"src", "href"}
    assert name in page.text and f"{target} is '<u>" in page.text


def test_it_finds_when_the_error_changed_and_what_moved(command):
    rng, is_late = np.random.default_rng(0), np.arange(1600) >= 1000
    table = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=1600, freq="h")})
    table["still"], table["depot"] = rng.normal(size=1600), np.where(is_late, "<new>", "old")
    table["y"] = 3 * table["still"] + rng.normal(size=1600) * np.where(is_late, 4, 1)
    saved(table.assign(known=table["at"] + pd.Timedelta(hours=5)))
    command(f"{REPLAY} --report page.html")
    text = Page().text
    (rise,) = re.findall(r"Around 1[12] Feb 2024 the loss rose (.*?)The numbers", text)
    assert "depot: 'old' went from" in rise and "still" not in rise
    assert "Half were known within 5 hours" in text
    got = replay(EventRegressor("at"), pd.read_csv("log.csv"), "y", "known", progress=False).answers
    is_held = table["y"].between(got["lower"], got["upper"])[np.isfinite(got["upper"])]
    assert f"coverage was {100 * is_held.mean():.3g}%, over {len(is_held):,} rows" in text


def test_a_few_last_rows_are_no_period_of_their_own():
    card = Scorecard(False)
    for row in range(7042):
        card.add(row, 0.0, 1.0 if row < 7040 else 0.0, 2.0)
    timeline = Timeline(card, False)
    assert min(timeline.losses) > 0.98 and timeline.ends[-1] == 7042
    assert changes.found(timeline.losses) == []


def test_steps_and_spells_are_changes_and_noise_is_not():
    rng = np.random.default_rng(0)
    assert not any(changes.found(rng.lognormal(0, 0.3, 80).tolist()) for _ in range(20))
    levels = np.repeat([1.0, 3, 1], [30, 10, 40])
    assert changes.found((levels * rng.lognormal(0, 0.1, 80)).tolist()) == [30, 40]
    assert changes.found([0.0] * 50) == []


def test_only_columns_that_moved_are_named():
    rng = np.random.default_rng(0)

    def columns(shift, blanks):
        return {
            "price": rng.normal(shift, 1, 300).tolist(),
            "sensor": [None] * blanks + rng.normal(size=300 - blanks).tolist(),
            "id": [str(n) for n in rng.integers(10**6, size=300)],
            "same": rng.normal(size=300).tolist(),
        }

    moved = changes.moved(columns(0, 0), columns(3, 150))
    assert list(moved) == ["price", "sensor"]
    assert moved["sensor"] == "blank went from 0% to 50% of rows"


def test_calibration_groups():
    calibration = Calibration()
    for i in range(100):
        calibration.add(0.1, i < 30)
        calibration.add(0.9, i < 80)
    np.testing.assert_allclose(calibration.groups(10), [(100, 0.1, 0.3), (100, 0.9, 0.8)])
