import re
import shutil
from dataclasses import replace

import pytest

from drivegen import metrics
from drivegen.narration.records import Accuracy, Agreement, Moment, Narration, Period, Validation
from drivegen.report import Run, write_evaluation_report, write_run_report
from drivegen.report.run import ClipScores, Closeness, Future

HTML = "</script><img src=x onerror=alert(1)> & {{ 7*7 }} “é”"
SCORES = ClipScores(
    Closeness([30.0] * 10 + [20.0] * 10, [0.5] * 20), Closeness([18.0] * 20, [0.25] * 20), 0.75
)
MIDDLES_OF_PANES = """video => {
    const context = new OffscreenCanvas(64, 32).getContext("2d", {willReadFrequently: true});
    context.drawImage(video, 0, 0, 64, 32);
    return [16, 48].flatMap(x => [...context.getImageData(x, 16, 1, 1).data.slice(0, 2)]);
}"""


def narration(text):
    fields = {"motion": "left", "confidence": {"motion": 0.9}, "basis": {"motion": "measured"}}
    moments = [Moment(start=start, end=start + 1, narration=text, **fields) for start in (0, 1)]
    return Narration(
        name="drive", start=0, end=2, narration=text, advice=text, timeline=moments, **fields
    )


def shown(page):
    """Red and green of the left pane, then of the right, once the seek is over."""
    video = page.locator("video").first
    while video.evaluate("video => video.seeking || video.readyState < 2"):
        page.wait_for_timeout(20)
    return video.evaluate(MIDDLES_OF_PANES)


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_video_plays_and_the_scrubber_seeks_both_panes(visit, make_result, tmp_path):
    run = Run(future=Future(make_result(), narration("A road.")), scores=SCORES)
    page = visit(write_run_report(tmp_path / "report.html", run))
    page.locator(".pane[data-state=predicted]").wait_for()  # which it reaches by playing

    for frame, colours, badges in [
        (9, [0, 72, 0, 72], ["Observed", "Observed"]),
        (10, [80, 0, 0, 80], ["Predicted", "Real"]),
        (29, [232, 0, 0, 232], ["Predicted", "Real"]),
    ]:
        page.get_by_role("slider").fill(str(frame))
        assert shown(page) == pytest.approx(colours, abs=3)
        assert page.locator(".badge").all_inner_texts() == badges

    page.locator(".timeline button").last.click()
    assert shown(page) == pytest.approx([160, 0, 0, 160], abs=3)
    assert page.locator("output").inner_text() == "+1.1 s\nframe 20"
    page.locator(".strip button").first.click()
    assert shown(page) == pytest.approx([0, 72, 0, 72], abs=3)

    assert page.locator(".tile b").all_inner_texts() == ["30.0 dB", "25.0 dB", "0.500", "0.75"]
    assert page.locator("video").bounding_box()["width"] == pytest.approx(
        4 * page.locator("video").bounding_box()["height"], abs=2
    )
    assert fits_a_phone(page)


def test_names_that_the_locale_cannot_decode_keep_their_accents(make_result, tmp_path):
    left_out = {"été".encode().decode("ascii", "surrogateescape"): "caf\udce9 \ud800"}
    path = write_run_report(tmp_path / "a", Run(future=Future(make_result()), left_out=left_out))
    assert "<b>été.</b> caf\ufffd ?" in path.read_text(encoding="utf-8")


def test_names_and_narration_stay_text(visit, make_result, tmp_path):
    result = make_result("a&b '{{1}}'", source="<img src=x onerror=alert(1)>.mp4", notes=[HTML])
    future = Future(result, narration(HTML))
    choices = dict.fromkeys(["Left", "Straight", "Right", "Stop"], future)
    run = Run(future=future, what_if=choices, left_out={"Scores": HTML})
    page = visit(write_run_report(tmp_path / "report.html", run))
    assert page.title() == "a&b '{{1}}' · drivegen"
    assert page.locator(".narration").all_inner_texts() == [HTML] * 5
    assert "<img src=x onerror=alert(1)>.mp4" in page.locator(".facts").inner_text()
    assert page.locator(".what-if .name").all_inner_texts() == list(choices)
    assert page.locator("img[src=x]").count() == 0
    assert fits_a_phone(page)


@pytest.mark.parametrize(
    ("real_frames", "badges"), [(10, ["Predicted"]), (15, ["Predicted", "Source ended"])]
)
def test_a_missing_real_future_is_not_shown_as_real(
    visit, make_result, tmp_path, real_frames, badges
):
    run = Run(future=Future(make_result(real_frames=real_frames)))
    page = visit(write_run_report(tmp_path / "report.html", run))
    page.get_by_role("slider").fill("15")
    assert page.locator(".badge").all_inner_texts() == badges


def test_no_folder_of_this_machine_is_named(make_result, tmp_path):
    private = tmp_path / "Jo Secret"
    private.mkdir()
    result = make_result(
        source=str(private / "drive.mp4"),
        settings={"model": "../Secret/mine", "scheme": r"C:\Secret\stages.json"},
        notes=[f"Cannot read {private / 'frame 7.png'}: it is cut off."],
    )
    run = Run(future=Future(result), vlm=str(private / "vlm"), left_out={"It": f"See {private}/x."})
    text = write_run_report(tmp_path / "report.html", run).read_text(encoding="utf-8")
    assert "Secret" not in text
    assert tmp_path.name not in text
    for kept in ("drive.mp4", "mine", "stages.json", "Cannot read frame 7.png: it is cut off."):
        assert kept in text


def test_the_evaluation_page_shows_what_was_measured(visit, make_result, tmp_path, monkeypatch):
    for n in range(6):
        folder = make_result(f"clip {n}", real_frames=30 - n).folder.parent
    twin = shutil.copytree(folder, tmp_path / "twin")
    monkeypatch.setenv("DRIVEGEN_CACHE", str(tmp_path / "cache"))
    evaluation = metrics.evaluate([folder, twin], metrics.Options(only=["pixels", "motion"]))
    first = replace(evaluation.runs[0], name=HTML)
    evaluation = replace(evaluation, runs=[first, evaluation.runs[1]])
    agreement = {"weather": Agreement(6, 0.83, 0.17, None)}
    validation = Validation(
        vlm=HTML,
        clips=6,
        agreement=agreement,
        by_time=[Period(0, 2, agreement)],
        accuracy={"weather": Accuracy(6, 4, 0.7, 0.6)},
        notes=[],
    )
    page = visit(write_evaluation_report(tmp_path / "page.html", evaluation, {HTML: validation}))

    rows = page.locator("table.scores tbody tr").all_inner_texts()
    assert len(rows) == 2 + len(metrics.BASELINES)
    low, high = first.scores.intervals["psnr"]
    assert rows[0].startswith(HTML)
    assert f"{first.scores.values['psnr']:.2f}\n{low:.2f} to {high:.2f}" in rows[0]
    assert f"{first.baselines['freeze'].values['psnr']:.2f}" in rows[2]
    assert first.reasons["fvd"] in page.locator(".left-out").inner_text()
    assert page.locator("td.noise").count() > page.locator("td.beyond-noise").count() == 0
    weather = page.locator("tbody tr", has_text="Weather").inner_text()
    assert weather.split() == ["Weather", "6", "83%", "17%", "–", "70%", "60%", "25%"]

    best = page.locator(".scene").first
    assert first.best[0].clip.name in best.inner_text()
    best.scroll_into_view_if_needed()
    best.locator(".pane[data-state=predicted]").wait_for()
    assert fits_a_phone(page)


@pytest.mark.parametrize(("clips", "real_frames"), [(2, 10), (1, 11)])
def test_too_little_to_score_still_gives_a_page(make_result, tmp_path, clips, real_frames):
    for n in range(clips):
        folder = make_result(f"clip {n}", real_frames).folder.parent
    evaluation = metrics.evaluate([folder], metrics.Options(only=["pixels"]))
    text = write_evaluation_report(tmp_path / "page.html", evaluation).read_text(encoding="utf-8")
    assert evaluation.runs[0].reasons["intervals"] in text
    assert not re.search(r"\b1 (real |generated )?(clips|frames)", text)
    assert 'class="chart"' not in text  # of one point
