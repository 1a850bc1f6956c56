"""A run that was made in one language reads wholly in the other."""

import html
import re

import pytest
from support.web import judged_suite, numbered, sign_in

# The suite's own texts are single words, so any three English words in a row are Assay's.
ONE_WORD_RUBRIC = {"criterion": "Right.", "rules": {"R-1": "True."}, "anchors": {"pass": "Yes.", "fail": "No."}}
FOREIGN = {"zh": r"[A-Za-z]{2,}[,:]? [a-z]+ [a-z]{2,}[^\n]*", "en": r"[^\n]*[\u4e00-\u9fff][^\n]*"}
ALWAYS_THE_SAME = r"<style.*?</style>|<script>.*?</script>|<a[^>]*/language/.*?</a>|assay [a-z][a-z -]*"


def text_of(response):
    markup = re.sub(ALWAYS_THE_SAME, "\n", response.raise_for_status().text, flags=re.S)
    return html.unescape(re.sub(r"<[^>]*>", "\n", markup))


def read_every_page(folder, cli, open_app, written, read):
    """Make a blocked run, review it and calibrate its judge in one language. Return its pages in the other."""
    answers = ["CANARY", *numbered(fine=5, bad=2, odd=2)]
    judged_suite(folder, answers, numbered(fine=10), rubric=ONE_WORD_RUBRIC, metric={"min": 0.7, "max_drop": 0.1})
    cli("run", folder, "--out", folder / "out", "--allow-uncertified", "--lang", written)
    ada = sign_in(open_app(), "ada", "admin")
    ada.get(f"/language/{written}")
    run = re.search(r'href="/runs/([^"]+)"', ada.get("/runs").text)[1]
    queue = ada.post(f"/runs/{run}/queue").url.path
    task = ada.post(f"/runs/{run}/tasks", judge="j", size=10, labellers=1).url.path
    ada.work(task)
    calibration = ada.post("/judges/calibrate", suite="test", judge="j").raise_for_status().url
    ada.get(f"/language/{read}")
    paths = [
        "/runs",
        "/trends",
        "/tasks",
        "/judges",
        "/audit",
        f"/compare?old={run}&new={run}",
        str(calibration),
        queue,
        task,
    ]
    paths += [f"/runs/{run}{part}" for part in ("", "/report", "/regressions")] + [f"{task}/results?everything=true"]
    return {path: ada.get(path) for path in paths}


@pytest.mark.parametrize(("written", "read"), [("en", "zh"), ("zh", "en")])
def test_no_page_mixes_languages(tmp_path, cli, open_app, written, read):
    pages = {path: text_of(page) for path, page in read_every_page(tmp_path, cli, open_app, written, read).items()}
    assert re.search(FOREIGN[written], pages["/runs"])
    assert {path: found for path, text in pages.items() if (found := re.findall(FOREIGN[read], text))} == {}
