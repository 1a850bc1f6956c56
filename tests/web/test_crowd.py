"""Twenty labellers at once, on a real server that is killed halfway."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from support.postgres import free_port
from support.web import Person, answer_path, answers_on, judged_suite, numbered, serving

import assay
from assay.labels.drawing import draw_from_run
from assay.labels.tasks import read_items, recorded
from assay.store import Store
from assay.store.users import add_user

pytestmark = pytest.mark.tier2

PEOPLE, ITEMS = 20, 100


def persistently(request):
    """As a person would: send it again until the server is back."""
    deadline = time.monotonic() + 120
    while True:
        try:
            return request().raise_for_status()
        except httpx2.TransportError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def test_no_label_is_lost_or_doubled_across_a_kill(tmp_path, location):
    run = assay.run(judged_suite(tmp_path, numbered(fine=ITEMS)), store=location)
    with Store(location) as store:
        task = draw_from_run(store, run.meta.run_id, "j")
        tokens = {f"p{n}": add_user(store, f"p{n}", ["labeller"], "test") for n in range(PEOPLE)}
    port, sent, halfway, together = free_port(), [], threading.Event(), threading.Barrier(PEOPLE)

    def work(name):
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{port}", follow_redirects=True, timeout=60, verify=False
        ) as client:
            person = Person(client, tokens[name])
            together.wait(60)
            while path := answer_path(page := persistently(lambda: person.get(f"/tasks/{task.id}/label"))):
                persistently(lambda: person.post(path, label="pass", reason=path))
                sent.append((name, answers_on(page)[0], path))
                if len(sent) >= ITEMS // 2:
                    halfway.set()

    arguments = (tmp_path, "--port", port, "--store", location)
    with ThreadPoolExecutor(PEOPLE) as pool:
        with serving(*arguments):
            working = [pool.submit(work, name) for name in tokens]
            assert halfway.wait(120)
        assert len(sent) < 2 * ITEMS
        with serving(*arguments):
            for future in working:
                future.result()
    with Store(location) as store:
        labels, items = recorded(store, task).labels, read_items(store, task)
    kept = [(label.person, items[label.position].answers[0].answer, label.grounds.reason) for label in labels]
    assert sorted(kept) == sorted(sent)
    firsts = [label for label in labels if label.purpose != "repeat"]
    assert len({(label.position, label.person) for label in firsts}) == len(firsts)
    assert Counter(label.position for label in firsts) == dict.fromkeys(range(ITEMS), 2)
