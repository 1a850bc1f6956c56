"""A failing service is one fault, told once."""

from support.files import write_suite


def test_lost_answers_are_one_fault_with_one_next_step(tmp_path, cli):
    metrics = {
        "says": {"check": "contains", "value": "yes", "min": 0.5},
        "short": {"check": "max_length", "value": 9, "min": 0.5, "where": {"big": True}},
        "rare": {"check": "max_length", "value": 9, "min": 0.5, "where": {"rare": True}},
    }
    cases = [{"big": n < 35, "rare": n < 16} for n in range(40)]
    write_suite(tmp_path, metrics, [{"error": "HTTP 500"} if n % 2 else "yes" for n in range(40)], cases=cases)
    shown = " ".join(cli("run", tmp_path).out.split())
    assert (shown.count("have no result"), shown.count("Unknown: target_error"), " | " in shown) == (1, 1, False)
