"""Chromium, and what can be asked of a page only through script."""

from contextlib import contextmanager

import numpy as np
import pypdfium2
from playwright.sync_api import sync_playwright
from scipy import ndimage

from tests.support.servers import require

PHONE = {"width": 360, "height": 740}
_COLUMNS = """(canvas, colour) => {
    const swatch = new OffscreenCanvas(1, 1).getContext("2d");
    swatch.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
    swatch.fillRect(0, 0, 1, 1);
    const wanted = swatch.getImageData(0, 0, 1, 1).data;
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const columns = new Map();
    for (let at = 0; at < data.length; at += 4) {
        if (wanted.every((value, channel) => Math.abs(data[at + channel] - value) < 6)) {
            const column = (at / 4) % canvas.width;
            columns.set(column, (columns.get(column) ?? 0) + 1);
        }
    }
    return [...columns].map(([column, pixels]) => [column / canvas.width, pixels]);
}"""


@contextmanager
def chromium():
    program = require("chromium-headless-shell")  # opens a page in under half of the full browser's time
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def printed(page):
    """The pages of an A4 printout."""
    return list(pypdfium2.PdfDocument(page.pdf(format="A4")))


def words(sheet):
    return " ".join(sheet.get_textpage().get_text_bounded().split())


def lines_on(sheet):
    """The estimate's lines on a printed page, each as its (left, right), from 0 to 1 across the paper."""
    pixels = sheet.render(scale=2, rev_byteorder=True).to_numpy()[..., :3].astype(np.int16)
    is_blue = pixels[..., 2] - pixels[..., 0] > 30  # its band too, since dots cover parts of it
    shapes, _ = ndimage.label(ndimage.maximum_filter(is_blue, 7))
    width = pixels.shape[1]
    spans = [(across.start / width, across.stop / width) for _, across in ndimage.find_objects(shapes)]
    return [(left, right) for left, right in spans if right - left > 0.25]  # a caption is blue too


def columns_with(figure, colour):
    """Where a colour of the palette appears, from 0 at the left of the plotting area to 1 at its right."""
    area, canvas = (figure.locator(part).bounding_box() for part in (".u-over", "canvas"))
    columns = figure.locator("canvas").evaluate(_COLUMNS, colour)
    return [(column * canvas["width"] + canvas["x"] - area["x"]) / area["width"] for column, _ in columns]


def painted(figure, colour):
    """The part of a chart's width in which a colour of the page's palette appears."""
    return len(columns_with(figure, colour)) / figure.locator(".u-over").bounding_box()["width"]


def thickness(figure, colour):
    """The usual height in pixels of what is drawn in a colour."""
    return np.median([pixels for _, pixels in figure.locator("canvas").evaluate(_COLUMNS, colour)])


def left_of(element, text):
    """Where on the screen some of an element's text begins."""
    return element.evaluate(
        """(element, text) => {
            const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
            while (nodes.nextNode() && !nodes.currentNode.data.includes(text));
            const [range, at] = [new Range(), nodes.currentNode.data.indexOf(text)];
            range.setStart(nodes.currentNode, at);
            range.setEnd(nodes.currentNode, at + text.length);
            return range.getBoundingClientRect().left;
        }""",
        text,
    )
