"""A labelling task of a few pairs, filled in with everyday words."""

import csv

from support.files import write_suite

import assay


def drawn(folder, server, cli, count):
    metrics, judges = {"good": {"judge": "j", "max_drop": 0.1}}, {"j": server.judge("pairwise")}
    assay.run(write_suite(folder, metrics, ["fine too"] * count, ["fine"] * count, judges=judges))
    return cli("label", "draw", folder, "--labellers", 1)


def test_a_draw_says_when_it_is_too_small_for_a_certificate(tmp_path, server, cli):
    assert "too few for a certificate" in drawn(tmp_path / "few", server, cli, 4).err
    assert "too few" not in drawn(tmp_path / "more", server, cli, 10).err


def test_everyday_words_for_a_tie_are_read(tmp_path, server, cli):
    task, sheet = drawn(tmp_path, server, cli, 2).out.strip(), tmp_path / "li.csv"
    assay.export_sheet(tmp_path, task, sheet)
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": word} for row, word in zip(rows, ["一样", "差不多。"], strict=True))
    assert assay.import_sheet(tmp_path, task, sheet, "li").added == 2
    assert cli("label", "gold", tmp_path).code == 0
    gold = (tmp_path / "labels" / "j.jsonl").read_text(encoding="utf-8")
    assert ['"tie"' in line for line in gold.splitlines()] == [True, True]
