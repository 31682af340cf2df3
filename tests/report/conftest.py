import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from drivegen.files import write_json
from drivegen.frames import save_frames
from drivegen.results import Meta, load_result


@pytest.fixture(scope="module")
def browser(missing):
    # Playwright's own build of Chromium cannot play H.264.
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if program is None:
        missing("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, timeout=600_000)


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if the page logs anything, or asks for anything."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(600_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda it: it.is_navigation_request() or faults.append(it.url))

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


@pytest.fixture
def make_result(tmp_path):
    """A result of 30 frames, 10 observed, in which frame n has the brightness 8n.

    Predicted frames are that much red, and real ones that much green.
    """

    def make(name="drive", real_frames=30, **changes):
        sample, real = np.zeros((2, 30, 32, 32, 3), np.uint8)
        sample[..., 0] = real[..., 1] = 8 * np.arange(30)[:, None, None]
        sample[:10] = real[:10]
        meta = {
            "source": "drive.mp4",
            "start": 0.0,
            "drive": name,
            "camera": "front",
            "fps": 10.0,
            "aspect": 2.0,
            "observed": 10,
            "frames": 30,
            "samples": 1,
            "settings": {"model": "starter", "scheme": "autoreg", "seed": 0, "controls": None},
            "stages": [{"given": list(range(10)), "sample": list(range(10, 30))}],
        }
        folder = tmp_path / "results" / name
        save_frames(folder / "sample-0.npy", sample)
        save_frames(folder / "real.npy", real[:real_frames])
        write_json(folder / "meta.json", Meta(**meta | changes))
        return load_result(folder)

    return make
