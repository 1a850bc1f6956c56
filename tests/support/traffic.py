"""A small shop's production logs, and people who label the daily sample truthfully."""

import json
import random
from datetime import UTC, datetime, timedelta

from assay.labels.records import Grounds, Label
from assay.labels.tasks import add_label, list_tasks, task_outcomes
from assay.store import Store
from support.files import write_rows

START = datetime(2026, 3, 2, tzinfo=UTC)


def morning_after(day):
    return START + timedelta(days=day + 1, hours=6)


def write_day(folder, day, count=200, bad=0.1, categories=("billing", "refund"), **columns):
    """An answer is wrong exactly when it says 'bad'."""
    rng = random.Random(day)
    rows = [
        {
            "request_id": f"r{day}-{n}",
            "time": (START + timedelta(days=day, minutes=n)).isoformat(),
            "user_id": f"u{rng.randrange(10_000)}",
            "category": (category := categories[n % len(categories)]),
            "question": f"{category} question {day} {n} from u{n}@example.com",
            "response": "bad" if rng.random() < bad else "fine",
            **columns,
        }
        for n in range(count)
    ]
    (folder / "logs").mkdir(exist_ok=True)
    return write_rows(folder / "logs" / f"{day}.jsonl", rows)


def write_settings(folder, **keys):
    (folder / "monitor.yaml").write_text(json.dumps({"logs": "logs/*.jsonl", **keys}))


def true_label(answer):
    return "fail" if "bad" in answer else "pass"


def label_newest(folder):
    """Returns the items as they stood in the queue."""
    with Store(folder / ".assay/store.db") as store:
        task = list_tasks(store)[0]
        outcomes = task_outcomes(store, task)
        with store.writing() as connection:
            for outcome in outcomes:
                label = true_label(outcome.item.answers[0].answer)
                for person in ("first", "second"):
                    grounds = Grounds(severity="severe" if label == "fail" else "")
                    add_label(connection, task.id, Label(outcome.position, person, "label", label, grounds))
    return [outcome.item for outcome in outcomes]
