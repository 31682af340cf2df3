from hypothesis import given
from hypothesis import strategies as st

from drivegen.report.charts import Series, make_chart


def test_points_land_where_the_ticks_say():
    line = Series("line", [1, 2, 4], [12.0, 30.0, 20.0])
    chart = make_chart("", "", [line])
    assert chart.y.ticks() == [(0, "10"), (25, "15"), (50, "20"), (75, "25"), (100, "30")]
    assert chart.path(line) == "M25,90L25,90 50,0 100,50"


@given(st.lists(st.floats(-1e5, 1e5, width=32), min_size=1, max_size=5))
def test_any_values_fit_between_a_few_distinct_ticks(values):
    axis = make_chart("", "", [Series("line", range(len(values)), values)]).y
    assert all(0 <= axis.place(value) <= 100 for value in values)
    labels = [label for _, label in axis.ticks()]
    assert 2 <= len(set(labels)) == len(labels) <= 8
