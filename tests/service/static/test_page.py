"""The operator page in a real Chromium."""

import re
import shutil

import pytest
import tifffile
from playwright.sync_api import expect, sync_playwright

MARKUP_TEXT = "<img src=x onerror=alert(1)><script>alert(2)<\\script>'&amp;{{7*7}}"
MARKUP_FILENAME = "<img src=x onerror=alert(1)>'&amp;$(x).tif"
OFFLINE_BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE_BROWSER_FLAGS)


@pytest.fixture
def open_operator_page(browser):
    """Open a server's page. A script error, dialog, policy violation or external request fails the test."""
    context, errors = browser.new_context(), []

    def open_server_url(server):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda log: "Content Security Policy" in log.text and errors.append(log.text))
        allowed_prefixes = (server.url, "data:")
        page.on(
            "request", lambda request: request.url.startswith(allowed_prefixes) or errors.append(request.url)
        )
        page.goto(server.url)
        return page

    yield open_server_url
    context.close()
    assert not errors


def drop_file(page, name, content):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    expect(page.locator("main")).to_be_visible()
    page.evaluate(script, [name, list(content)])


def test_dropped_scan_shows_verdict_report_and_chart_with_escaped_names(open_operator_page, server, samples):
    page, worker = open_operator_page(server), server.wait_for_worker()
    worker.suspend()
    page.get_by_label("Kind").select_option("tape")  # the file's suffix must change it back
    drop_file(page, MARKUP_FILENAME, samples.scan_path.read_bytes())
    for label in ("Part", "Batch"):
        page.get_by_label(label, exact=True).fill(MARKUP_TEXT)
    page.get_by_role("button", name="Inspect").click()
    expect(page.locator("#verdict")).to_have_text("Starting")
    expect(page.get_by_role("progressbar")).to_be_visible()
    worker.resume()
    job = server.wait_for_job(f"/v1/ct/jobs/{page.url.rpartition('/')[2]}")

    expect(page.locator("#verdict")).to_have_text(job["verdict"])
    expect(page.locator("#job-title")).to_have_text(MARKUP_FILENAME)
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(MARKUP_TEXT)
    cells = [MARKUP_FILENAME, MARKUP_TEXT, MARKUP_TEXT, f"{job['porosity']['percent']:.2f}%", job["verdict"]]
    expect(page.locator("#history tr:first-child td + td")).to_have_text(cells)
    assert page.locator("main img, main script").count() == 0

    for search, marker_count in (("no such part", 0), ("ONERROR=alert(1)><script", 1)):
        page.get_by_label("Search").fill(search)
        expect(page.locator("#chart .scan")).to_have_count(marker_count)
    # Measured in one call, since rendering again replaces the elements.
    marker_y, limit_y = page.evaluate(
        "['.scan', '.limit'].map(name => chart.querySelector(name).getBBox().y)"
    )
    assert marker_y < limit_y  # a porosity over the limit is drawn above it

    drop_file(page, "broken.tif", b"not a scan")
    page.get_by_role("button", name="Inspect").click()
    expect(page.locator("#reasons")).to_contain_text("broken.tif: cannot be read")
    expect(page.locator("#verdict")).to_have_text("Not inspected")
    assert page.locator("iframe").count() == 0


def test_sign_in_tape_inspection_and_download_by_keyboard(open_operator_page, authenticated_server, samples):
    server, page = authenticated_server, open_operator_page(authenticated_server)
    page.on("filechooser", lambda chooser: chooser.set_files(samples.profile_path))
    keyboard = page.keyboard

    def enter_api_key(api_key):
        expect(page.get_by_label("API key")).to_be_focused()
        keyboard.type(api_key)
        keyboard.press("Enter")

    enter_api_key("wrong")
    expect(page.locator("#api-key-error")).to_have_text("The API key is invalid.")
    enter_api_key(server.api_key)
    expect(page.locator("#files")).to_be_focused()
    keyboard.press("Space")
    expect(page.get_by_label("Kind")).to_have_value("tape")
    for text in ("", "roll 7", MARKUP_TEXT):
        keyboard.press("Tab")
        keyboard.insert_text(text)
    keyboard.press("Enter")

    expect(page.frame_locator("iframe").locator("body")).to_contain_text(MARKUP_TEXT)
    [job] = server.get("/v1/tape/jobs", params={"part": "roll 7"}).json()
    expect(page.locator("#verdict")).to_have_text(job["verdict"])
    expect(page.locator("#job-title")).to_be_focused()
    keyboard.press("Tab")
    with page.expect_download() as download:
        keyboard.press("Enter")
    assert download.value.path().read_bytes() == server.get(f"/v1/tape/jobs/{job['id']}/curves.csv").content


def test_job_is_cancelled_from_history(open_operator_page, authenticated_server, samples):
    server = authenticated_server
    server.wait_for_worker().suspend()
    job_url = server.submit_scan(("slow.tif", samples.scan_path.read_bytes()))
    page = open_operator_page(server)
    page.get_by_label("API key").fill(server.api_key)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="slow.tif").press("Enter")
    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.locator("#verdict")).to_have_text("Cancelled")
    assert server.get(job_url).json()["status"] == "cancelled"


def test_single_slice_needs_confirmation(open_operator_page, server, samples, tmp_path):
    slice_paths = [tmp_path / f"slice{z}.tif" for z in range(3)]
    for path, image in zip(slice_paths, samples.volume, strict=False):
        tifffile.imwrite(path, image)
    page = open_operator_page(server)
    page.on("filechooser", lambda chooser: chooser.set_files(slice_paths))
    dialog = page.get_by_role("dialog")
    page.get_by_label("Batch", exact=True).fill("one slice")

    def submit_one_slice():
        page.locator("#files").set_input_files(slice_paths[1])
        page.get_by_role("button", name="Inspect", exact=True).click()
        expect(dialog).to_contain_text("slice1.tif")

    def wait_for_new_job():
        expect(page.locator("#verdict")).to_have_text(re.compile("^(pass|review|fail)$"))
        expect(dialog).to_be_hidden()
        return server.get(f"/v1/ct/jobs/{page.url.rpartition('/')[2]}").json()

    submit_one_slice()
    page.keyboard.press("Escape")
    expect(page.locator("#verdict")).to_have_text("Not inspected")
    assert server.get("/v1/jobs", params={"batch": "one slice"}).json() == []

    submit_one_slice()
    page.keyboard.press("Enter")  # the default button must not accept the slice
    page.wait_for_function("() => document.querySelector('#files').files.length === 3")
    page.get_by_text("More settings").click()
    for label, value in (("separate pieces", "1"), ("intended holes", "2"), ("Design cavity", "2mm")):
        page.get_by_label(label).fill(value)
    page.get_by_label("Voxel size").fill("8um")
    page.get_by_role("button", name="Inspect", exact=True).click()
    job = wait_for_new_job()
    settings = server.get(f"/v1/ct/jobs/{job['id']}/result.json").json()["settings"]
    assert job["shape"][0] == 3
    assert (settings["pieces"], settings["holes"], settings["design_cavities"]) == (1, 2, "2000um")

    submit_one_slice()
    page.get_by_role("button", name="Inspect this slice only").click()
    job = wait_for_new_job()
    assert (job["shape"][0], job["batch"]) == (1, "one slice")
