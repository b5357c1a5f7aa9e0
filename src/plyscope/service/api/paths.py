"""The URL paths that need no API key."""

HEALTH_PATHS = ("/livez", "/healthz", "/readyz")
# The file in static/ that each path serves.
STATIC_FILES = {"/": "index.html"} | {
    f"/{filename}": filename for filename in ("page.css", "page.js", "api.js", "dom.js", "chart.js")
}
