"""A real server on loopback, and the steps that a player takes in its page."""

import http.client
import json
import os
import re
import signal
import subprocess
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

from helpers import COMMAND
from solitaire_experiments.storage.records import read_record

expect.set_options(timeout=120_000)  # The first answers wait for the compiler.
SIZES = {
    "desktop": {"width": 1280, "height": 800},
    "phone": {"width": 390, "height": 720},
    "narrow": {"width": 320, "height": 720},
}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


class Server:
    def __init__(self, folder, *arguments, command=COMMAND):
        self.folder, self.arguments, self.command, self.port = folder, arguments, command, 0
        self.start()

    def start(self):
        command = [*self.command, "web", "--no-browser", "--port", str(self.port), "--games", "games", *self.arguments]
        heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.process = subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
        )
        self.address = self.process.stdout.readline().strip()
        self.port = urlsplit(self.address).port

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.communicate(timeout=60)

    def ask(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(urlsplit(self.address).hostname, self.port)
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path, content, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode()

    def record(self, page):
        return read_record(self.folder / "games" / f"{page.url.split('/games/')[1].split('/')[0]}.json")


def look(page, name):
    """At every width nothing sticks out sideways, and every control has a name."""
    for device, size in reversed(SIZES.items()):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{device}.png"), full_page=True, animations="disabled")
    assert not re.findall(
        r"- (?:button|link|img|radio|combobox|slider|textbox)(?::|$)", page.locator("body").aria_snapshot(), re.M
    )


def start(page, title, deal=None, how="Play"):
    page.get_by_role("navigation").get_by_role("link", name="New game").click()
    page.get_by_role("radio", name=re.compile(f"^{title}")).check()
    if deal is not None:
        page.get_by_role("radio", name="By number" if isinstance(deal, int) else deal).check()
    if isinstance(deal, int):
        page.get_by_label("Deal number").fill(str(deal))
    if how:
        page.get_by_role("button", name=how, exact=True).click()
        page.wait_for_selector(".game")


def does(page, deed):
    """Do something that changes the game, and wait until the page shows it."""
    revision = page.get_attribute(".game", "data-revision")
    deed()
    page.wait_for_selector(f'.game:not([data-revision="{revision}"])')


def press(page, key):
    does(page, partial(page.keyboard.press, key))


def is_over(page):
    return page.locator(".won, .lost").count() > 0


def choose(page, selector):
    """By keyboard, since the page takes quick taps on one spot for a bounce."""
    does(page, partial(page.locator(selector).first.press, "Enter"))
