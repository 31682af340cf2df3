"""Every Python example and `drivegen` command in the docs runs, on tiny inputs, and links hold."""

import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from drivegen import generation
from drivegen.dataset import prepare
from drivegen.errors import UnavailableError
from drivegen.models import load_model
from drivegen.sources import read_clips
from drivegen.sources.rendered import render_drive
from drivegen.video import write_video
from tools.rendered_waymo import write_segments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("src/**/README.md")]
# The last value of an option counts, so these shrink each command without changing its kind.
SHRINK = {
    "run": "--observe 4 --frames 8 --no-narrate",
    "generate": "--observe 4 --frames 6 --steps 1",
    "render": "--drives 2 --frames 4 --size 32",
    "prepare": "--workers 1",
    "train": "--steps 1 --batch-size 1 --validate-every 0",
    "evaluate": "--only pixels",
    "narrate": "--no-advice",
    "reproduce": "--dry-run --preset fast --size 32 --frames 14 --observe 4 --narrated 0",
}
SHORTER = {"--start": "0.2", "--test-videos": "2"}


def blocks(language):
    return [
        pytest.param(block, id=f"{page.parent.name}/{page.stem}-{index}")
        for page in PAGES
        for index, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
        )
        if language == "python" or commands(block)
    ]


def commands(block):
    """The arguments of each `drivegen` command, however it is launched."""
    lines = block.replace("\\\n", " ").replace("~/", "").replace("--minutes", "--steps")
    found = re.findall(r"(?:^|[ /])drivegen (\w+ [^&\n]*)", lines, re.M)
    return [shlex.split(line, comments=True) for line in found]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """What the docs take a reader to have."""
    folder = tmp_path_factory.mktemp("examples")
    for seed in range(3):
        frames = render_drive(seed, frames=58, size=48).clip.frames
        write_video(folder / "footage" / f"drive-{seed}.mp4", frames, 10)
    prepare([folder / "footage"], folder / "dataset")
    clips = list(read_clips([folder / "footage"]))[:1]
    generation.generate(clips, folder / "results", load_model(), generation.Settings(frames=56))
    write_segments(folder / "rendered", segments=4, frames=14, size=32)
    for name in ("dashcam.mp4", "drive.mp4"):
        shutil.copy(folder / "footage/drive-0.mp4", folder / name)
    copies = {
        "footage": ["dashcam", "videos", "samples", "drives", "TRAIN"],
        "results": ["autoreg", "hierarchy-2"],
        "rendered": ["waymo"],
    }
    for original, names in copies.items():
        for name in names:
            shutil.copytree(folder / original, folder / name)
    return folder


@pytest.fixture
def workspace(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "work"))


@pytest.mark.parametrize("block", blocks("sh"))
def test_commands_run(block, workspace, cli, missing):
    for verb, *words in commands(block):
        words = [
            SHORTER.get(before, word) for before, word in zip(["", *words], words, strict=False)
        ]
        out = Path(words[words.index("--out") + 1]) if "--out" in words else None
        if out:
            shutil.rmtree(out, ignore_errors=True)
        done = cli(verb, *words, *SHRINK.get(verb, "").split(), *tiny_network(verb, words))
        if done.returncode and "could not be downloaded" in done.stderr:
            missing(done.stderr)
        assert done.returncode == 0, done.stderr
        assert verb == "reproduce" or out is None or any(out.iterdir())


def tiny_network(verb, words):
    return ["--width", "32", "--window", "2"] if verb == "train" and "paper" in words else []


@pytest.mark.parametrize("block", blocks("python"))
def test_python_examples_run(block, workspace, missing):
    try:
        exec(block, {})
    except UnavailableError as error:
        missing(str(error))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]*)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "package",
    ["sources", "dataset", "models", "training", "generation", "metrics", "narration", "report"],
)
def test_every_public_name_is_documented(package):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    section = page.split(f"## [`{package}`]")[1].split("\n## ")[0]
    public = set(import_module(f"drivegen.{package}").__all__)
    assert public - set(re.findall(r"`(\w+)`", section)) == set()
