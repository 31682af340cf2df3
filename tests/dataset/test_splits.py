from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from drivegen.dataset.splits import Layout, split_drives

DRIVES = st.dictionaries(st.text(max_size=4), st.integers(1, 5), min_size=1, max_size=40)


def held_out(sides):
    return {drive for drive, side in sides.items() if side == "test"}


def test_a_tenth_of_the_drives_is_held_out_and_none_if_there_is_one():
    for count, expected in {1: 0, 2: 1, 13: 1, 46: 5, 1000: 100}.items():
        videos = dict.fromkeys(map(str, range(count)), 3)
        assert len(held_out(split_drives(videos, {}, Layout()))) == expected


@given(DRIVES, st.integers(0, 9), st.none() | st.integers(0, 300))
def test_order_does_not_matter_and_something_is_left_to_train_on(videos, seed, test_videos):
    layout = Layout(seed=seed, test_videos=test_videos)
    sides = split_drives(videos, {}, layout)
    assert sides == split_drives(dict(reversed(videos.items())), {}, layout)
    assert sides.keys() == videos.keys()
    assert "train" in sides.values()


@given(DRIVES, DRIVES)
def test_new_drives_move_no_old_one(old, new):
    before = split_drives(old, {}, Layout())
    assert before.items() <= split_drives(new | old, before, Layout(seed=1)).items()


@given(DRIVES, st.none() | st.integers(0, 12), st.none() | st.integers(1, 12), st.data())
def test_a_shard_that_sees_part_of_the_plan_completes_it_alike(videos, test, train, data):
    layout = Layout(test_videos=test, train_videos=train)
    plan = split_drives(videos, {}, layout)
    seen = {drive: side for drive, side in plan.items() if data.draw(st.booleans())}
    assert split_drives(videos, seen, layout) == plan


def test_counts_are_of_videos_and_the_seed_picks_them():
    videos = dict.fromkeys(map(str, range(100)), 1)
    plans = [
        split_drives(videos, {}, Layout(test_videos=10, train_videos=36, seed=seed))
        for seed in (0, 1)
    ]
    assert Counter(plans[0].values()) == {"train": 36, "test": 10}
    assert held_out(plans[0]) != held_out(plans[1])
