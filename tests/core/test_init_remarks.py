"""What `init` says about a few rows that keep a whole column from being used."""

import pytest


@pytest.mark.parametrize("flawed", [True, False])
def test_init_names_missing_references_and_repeated_numbers(tmp_path, cli, flawed):
    rows = [f"{number},问题{number},答案{number},旧,新" for number in range(1, 7)]
    if flawed:
        rows[1], rows[4] = "2,问题2,,旧,新", "4,问题5,/,旧,新"
    data = tmp_path / "cases.csv"
    data.write_text("\n".join(["序号,用户问题,标准答案,旧版回答,新版回答", *rows]), encoding="utf-8")
    said = cli("init", tmp_path / "evals", "--data", data, "--ci", "none").out
    assert ("there is none in row 3, 6." in said) == flawed
    assert ("'序号' is not used for ids, because these values repeat: 4." in said) == flawed
