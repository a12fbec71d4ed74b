"""What the page, the workbook and the terminal all say."""

from types import SimpleNamespace

from covey.report import wording


def test_a_driver_has_the_same_share_in_a_short_list_and_a_long_one():
    drivers = {"a": 0.354, "b": 0.211, "c": 0.162, "d": 0.116, "e": 0.107, "f": 0.05}
    lines = [SimpleNamespace(column=name, role="used") for name in drivers]
    result = SimpleNamespace(
        drivers=drivers, table=SimpleNamespace(lines=lines), data=SimpleNamespace(geo=None)
    )
    shown = {"a": "35%", "b": "21%", "c": "16%", "d": "12%", "e": "11%", "f": "5%"}
    assert wording.shown_drivers(result, 10) == shown
    assert wording.shown_drivers(result, 3) == {name: shown[name] for name in "abc"}
