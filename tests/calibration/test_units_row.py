"""A row of units under the header of a sheet of labels."""

import pytest

import assay


def measured(tmp_path, *lines):
    (tmp_path / "labels.csv").write_text("\n".join(["id,ann,bo", *lines]), encoding="utf-8")
    return assay.agreement(tmp_path / "labels.csv", ["ann", "bo"])


@pytest.mark.parametrize("units", [",(1-5),(1-5)", "-,-,-", ",分,分", "#,1-5,1-5", ",pass/fail,pass/fail", ",%,"])
def test_a_row_of_units_is_no_data(tmp_path, units):
    found = measured(tmp_path, units, "a,1,1", "b,2,1")
    assert (found.rows, found.labels, found.confusion) == (2, ["1", "2"], [[1, 0], [1, 0]])


@pytest.mark.parametrize("first", ["a,1-5,1-5", ",6-9,6-9", ",unsure,unsure"])
def test_a_first_row_with_an_id_or_with_labels_is_data(tmp_path, first):
    assert measured(tmp_path, first, "b,6-9,6-9", "c,10-20,6-9").rows == 3
