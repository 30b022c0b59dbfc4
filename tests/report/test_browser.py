"""The page in Chromium: on a desk, on a phone and on A4 paper."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from dcase_asd import report
from tests.evaluation.made_up import write_evaluator_folders, write_system

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")

# Loads the page in two frames, and writes what the browser made of it into the title.
PROBE = """<iframe src="preloading.html" width="1200"></iframe><iframe src="preloading.html" width="390"></iframe>
<script>
onload = () => {
  const all = selector => [...frames[0].document.querySelectorAll(selector)];
  const pictures = all("image").map(image => Object.assign(new Image(), {src: image.href.baseVal}));
  document.title = JSON.stringify({
    pictures: [...new Set(pictures.map(image => image.naturalHeight))],
    playable: all("audio").map(audio => audio.readyState >= audio.HAVE_CURRENT_DATA && audio.duration > 0.4),
    lengths: all("path.line").map(path => path.getTotalLength()),
    overflow: [0, 1].map(frame => frames[frame].document.documentElement).map(p => p.scrollWidth - p.clientWidth),
  });
};
</script>"""


def chromium(*arguments):
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--allow-file-access-from-files"]
    command = ["chromium", *options, f"--user-data-dir={Path('profile').resolve()}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def test_charts_pictures_and_sound_work_and_the_page_fits_a_phone(folder):
    page = (folder / "page.html").read_bytes().replace(b'"none"', b'"auto"').replace(b"<details>", b"<details open>")
    Path("preloading.html").write_bytes(page)
    Path("probe.html").write_text(PROBE)
    seen = json.loads(html.unescape(re.search(r"<title>(.*)</title>", chromium("--dump-dom", "probe.html"))[1]))
    assert (seen["pictures"], set(seen["playable"]), seen["overflow"]) == ([128], {True}, [0, 0])
    assert len(seen["lengths"]) == 7  # two intervals, one lead, two ROC curves and two learning curves
    assert min(seen["lengths"]) > 0


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext, from poppler-utils")
def test_an_a4_pdf_has_every_column_and_system_and_keeps_titles_with_their_charts():
    for seed, name in enumerate(["Someone_University_task2_1", "second"]):
        write_system(Path("systems", name), 2024, "eval", skill=2 - seed, seed=seed)
    page = report("systems", ground_truth=write_evaluator_folders(Path("truth"), 2024))
    page.write_bytes(page.read_bytes().replace(b"@page {", b"@page { size: A4;"))
    chromium("--no-pdf-header-footer", "--print-to-pdf=page.pdf", page)
    text = subprocess.run(["pdftotext", "-raw", "page.pdf", "-"], capture_output=True, text=True, check=True).stdout
    pages = [" ".join(one.split()) for one in text.split("\f")[:-1]]
    assert "F1 Lead" in pages[0]
    assert "ToyCircuit All types" in pages[0]
    assert sum(one.count("source anomalous") for one in pages) == 2 * 9  # a chart for each system and machine type
    for one in pages:
        assert one.count("ROC curves.") == one.count("false alarms, %")
        assert one.count("scores and worst mistakes") == one.count("source anomalous")
        assert one.count("section 00") == one.count("false alarms, %") + one.count("source anomalous")
