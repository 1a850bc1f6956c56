"""The script that reshapes public data, on a small repository that is laid out like NQ301's."""

import csv
import json
import subprocess

from support.files import read_rows

from benchmarks import prepare_data

FILES = {
    "NQ301_human.tsv": (
        "id\tQuestion\tModel answer\tAcceptable?\tannotator1\tannotator2\tannotator3\n"
        "1\twhich river\tThe Nile\tYes\tYes\tNo\tYes\n"
        "1\twhich river\tnile\tNo\tNo\tNo\t\n"
    ),
    "NQ301_gpt-4.tsv": (
        "id\tQuestion\tModel answer\tAcceptable?\tgpt-4\n"
        "1\twhich river\tThe Nile\tYes\tYes, it is.\n"
        "1\twhich river\tanother answer\tNo\tNo.\n"
    ),
    "NQ301_BEM.tsv": "id\tQuestion\tGold answers\n1\twhich river\tNile | River Nile\n",
    **{
        f"model_outputs/NQ_{system}.jsonl": json.dumps({"question": "which river", "prediction": prediction})
        for system, prediction in {"exact": "nile", "loose": ["the Nile.", "Thames"], "unlabelled": "Thames"}.items()
    },
}


def test_a_clone_is_read_at_its_commit_and_each_prediction_gets_the_closest_label(tmp_path, monkeypatch, capsys):
    clone = tmp_path / "clones" / "OpenQA-eval"
    (clone / "data" / "model_outputs").mkdir(parents=True)
    for name, text in FILES.items():
        (clone / "data" / name).write_text(text)
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm data"):
        subprocess.run(["git", "-C", clone, *command.split()], check=True)
    (clone / "data" / "NQ301_human.tsv").write_text("An edit that is not committed.")
    monkeypatch.setitem(prepare_data.DATA_SETS, "nq301", (prepare_data.nq301, {"ehsk/OpenQA-eval": "HEAD"}))

    assert prepare_data.main(tmp_path / "clones", tmp_path / "data") == 1

    assert "has no clone of https://github.com/princeton-nlp/LLMBar" in capsys.readouterr().out
    folder = tmp_path / "data" / "nq301"
    assert read_rows(folder / "questions.jsonl")[0]["gold"] == ["Nile", "River Nile"]
    assert [(row["annotators"], row["judges"]["gpt-4"]) for row in read_rows(folder / "answers.jsonl")] == [
        ([1, 0, 1], {"verdict": 1, "raw": "Yes, it is."}),
        ([0, 0, None], None),
    ]
    systems = csv.DictReader((folder / "systems.csv").read_text().splitlines())
    assert [(row["system"], row["human"], row["gpt4"]) for row in systems] == [
        ("exact", "0", ""),
        ("loose", "1", "1"),
        ("unlabelled", "", ""),
    ]
