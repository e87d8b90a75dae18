import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vsumbench as vb
from support.videos import COLOURS, write_video
from vsumbench.summary.hold import hold
from vsumbench.summary.select import shot_mask
from vsumbench.watching.choice import Length, best_first, by_knapsack
from vsumbench.watching.footage import VideoFile
from vsumbench.watching.shots import divided_takes


def kept(values, seconds, room, **options):
    return np.flatnonzero(best_first(np.array(values, float), np.array(seconds, float), room, **options)).tolist()


def cuts_of(path):
    return VideoFile(path, vb.Extraction()).footage.cuts.tolist()


def test_tvsums_best_shots_are_kept_which_the_knapsack_leaves_out(real):
    best_is_kept, means = {"best": 0, "knapsack": 0}, {"best": [], "knapsack": []}
    for video in vb.load("tvsum"):
        truth, room = hold(video.gtscore, video.picks, video.n_frames), 0.15 * video.n_frames / video.fps
        values = np.array([truth[first : last + 1].mean() for first, last in video.shots])
        seconds = (video.shots[:, 1] - video.shots[:, 0] + 1) / video.fps
        masks = {"best": best_first(values, seconds, room), "knapsack": by_knapsack(values, seconds, room, len(truth))}
        for name, mask in masks.items():
            assert seconds[mask].sum() <= room + 1e-3
            best_is_kept[name] += mask[np.argmax(np.where(seconds <= room, values, -1))]
            means[name].append(truth[shot_mask(video.shots[mask], video.n_frames)].mean())
    assert best_is_kept == {"best": 50, "knapsack": 39}
    assert np.mean(means["best"]) == pytest.approx(0.44, abs=0.01)
    assert np.mean(means["knapsack"]) == pytest.approx(0.376, abs=0.001)


def test_one_good_shot_beats_many_short_ones():
    assert kept([0.9, 0.5, 0.5, 0.5, 0.6], [4, 1, 1, 1, 9], 5) == [0, 1]
    assert kept([-3, -1, -2], [1, 1, 1], 2) == [1, 2]
    assert kept([np.nan, 0.2, np.nan], [1, 0.5, 1], 9) == [1]


def test_a_short_shot_comes_with_its_better_neighbour():
    assert kept([0.2, 0.9, 0.3, 0.1, 0.8], [1, 0.2, 1, 1, 1], 1.5) == [1, 2]
    assert kept([0.2, 0.9, 0.3, 0.1, 0.8], [1, 0.2, 3, 1, 1], 1.5) == [0, 1]
    assert kept([0.2, 0.9, 0.3, 0.1, 0.8], [2, 0.2, 3, 1, 1], 1.5) == [4]


def test_a_near_repeat_waits_for_all_other_shots():
    looks = np.array([[100, 100], [200, 0], [103, 96], [0, 200]])
    assert kept([0.9, 0.5, 0.8, 0.1], [1] * 4, 3, looks=looks) == [0, 1, 3]
    assert kept([0.9, 0.5, 0.8, 0.1], [1] * 4, 4, looks=looks) == [0, 1, 2, 3]


def test_a_short_shot_does_not_bring_in_a_repeat_as_its_neighbour():
    looks = np.array([[0], [100], [200], [50], [100], [250]])
    assert kept([0.9, 0.3, 0.2, 0.1, 0.3, 0.8], [0.5, 1, 1, 0.5, 1, 0.5], 3, looks=looks) == [0, 1, 2, 3]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.04, 6)), min_size=1, max_size=30), st.floats(0.5, 20))
def test_a_summary_fits_and_has_no_stretch_below_the_least_length(shots, room):
    values, seconds = np.array(shots).T
    mask, edges = best_first(values, seconds, room), np.append(0, seconds.cumsum())
    lengths = np.diff(edges[np.flatnonzero(np.diff(mask, prepend=False, append=False))].reshape(-1, 2))
    assert lengths.sum() <= room + 0.002 and (mask.all() or (lengths >= 0.998).all())


@pytest.mark.parametrize(
    ("text", "seconds"), [("45s", 45), ("1:30", 90), ("2 min", 120), ("15%", 30), (".1", 20), (0.5, 100), ("9:00", 200)]
)
def test_a_length_is_a_time_or_a_share(text, seconds):
    assert Length.of(text).seconds(200) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["45", 45, "0s", "120%", "-3s", "nan", "", "2m"])
def test_a_length_that_could_be_several_things_is_refused(text):
    with pytest.raises(vb.InputError, match="45s"):
        Length.of(text)


def test_the_real_cuts_are_found_to_the_frame_and_no_others(data):
    assert cuts_of(data / "videos/bikes.mp4") == [30, 76, 137, 187, 242]
    assert cuts_of(data / "videos/bigbuckbunny.mp4") == []
    assert cuts_of(data / "summe-videos/Jumps.webm") == []  # one take, with fast pans


def test_a_flash_is_no_cut(tmp_path):
    colours = [COLOURS[0]] * 15 + [(255, 255, 255)] + [COLOURS[0]] * 14 + [COLOURS[1]] * 15
    assert cuts_of(write_video(tmp_path / "a.mp4", 45, colours=colours)) == [30]


def test_a_long_take_is_divided_where_it_changes_and_then_evenly():
    looks, times = np.repeat([[0], [90], [30]], [3, 7, 20], axis=0), np.arange(151) / 10
    firsts = divided_takes(np.array([], int), looks, np.arange(30) * 5, times, usual=5, longest=6)
    assert firsts.tolist() == [0, 15, 50, 100]
    # A screen recording may hold one frame for longer than any shot.
    firsts = divided_takes(np.array([], int), looks[:2], np.array([0, 2]), np.array([0, 0.1, 60, 60.1, 90]), 100, 6)
    assert firsts.tolist() == [0, 1, 2, 3]
