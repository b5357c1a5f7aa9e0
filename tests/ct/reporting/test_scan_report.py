from plyscope import ct
from plyscope.ct.synthetic.sample import generate_coupon, write_synthetic_scan

INJECTION_TEXT = "=<img src=x onerror=alert(1)>$x^{$"  # a spreadsheet formula, HTML and Matplotlib math


def test_report_escapes_user_text_and_switches_sections(trained_ct, tmp_path, open_page):
    write_synthetic_scan(tmp_path / "scan.tif", generate_coupon(0.05, 0.1, 18, (8, 256, 256))[0])
    config = ct.SegmentConfig(part=INJECTION_TEXT, operator=INJECTION_TEXT)
    result = ct.segment(tmp_path / "scan.tif", trained_ct, tmp_path / "out", config)
    page = open_page(tmp_path / "out/report.html")
    assert page.inner_text(".verdict strong") == "FAIL" and page.inner_text("h1").endswith(INJECTION_TEXT)
    body = page.inner_text("body")
    assert all(text in body for text in (*result.hashes.values(), result.plyscope_version, result.backend))
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    page.get_by_label("Section along z").press("End")
    assert page.locator("output").first.inner_text() == "7" and page.get_by_alt_text("at z = 7").is_visible()
