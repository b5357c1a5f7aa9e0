import csv

from plyscope.ct.synthetic.sample import generate_coupon, write_synthetic_scan

INJECTION_TEXT = "=<img src=x onerror=alert(1)>$x^{$"  # a spreadsheet formula, HTML and Matplotlib math


def test_batch_continues_after_a_truncated_scan(trained_ct, cli, tmp_path, open_page):
    scans = [
        tmp_path / name for name in ("a/scan.tif", "truncated.tif", "b/scan.tif", f"{INJECTION_TEXT}.tif")
    ]
    for path, void_fraction in zip(scans, (0.004, 0, 0.1, 0.004), strict=True):
        write_synthetic_scan(path, generate_coupon(void_fraction, 0.003, 19, (8, 256, 256))[0])
    scans[1].write_bytes(scans[1].read_bytes()[:9000])
    run = cli("ct", "segment", *scans, "-m", trained_ct, "-o", tmp_path / "out", "--json")
    rows = list(csv.DictReader((tmp_path / "out/summary/batch.csv").read_text("utf-8-sig").splitlines()))
    assert run.status == 2 and [row["verdict"] for row in rows] == ["pass", "error", "fail", "pass"]
    for entries in (rows, run.json):
        assert [entry["folder"] for entry in entries[:3]] == ["scan", "truncated", "scan-2"]
    page = open_page(tmp_path / "out/summary/batch.html")
    page.get_by_role("link", name="b/scan.tif").click()
    assert page.inner_text(".verdict strong") == "FAIL"
