def test_unknown_architecture_prints_one_line_with_valid_names(cli):
    result = cli("tape", "train", "absent", "-o", "model", "--arch", "vit")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "vit" in result.err and "rrae-invariant" in result.err
