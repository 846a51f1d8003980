"""Retake docs/images/page.png from the demo. Run from the root: python -m scripts.screenshot"""

from playwright.sync_api import expect

from tests.deploy.demo import stormy_demo
from tests.page.browser import chromium
from tests.support.servers import ROOT

if __name__ == "__main__":
    with stormy_demo() as demo, chromium() as browser:
        page = browser.new_page(viewport={"width": 1320, "height": 600}, device_scale_factor=1.5)
        page.goto(f"{demo.url}/#model=flights")
        expect(page.locator("#sentence")).to_contain_text("very_late is at", timeout=30_000)
        expect(page.locator("#key-audited")).to_be_visible(timeout=30_000)
        page.screenshot(path=ROOT / "docs" / "images" / "page.png", full_page=True)
