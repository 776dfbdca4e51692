"""The browser app in real Chromium, against a real server on loopback. Run by `make test-web`."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import gymnasium
import pytest
from playwright import sync_api
from playwright.sync_api import expect

from helpers import COMMAND, SCOUNDREL, succeeds
from solitaire_experiments.records import read_record

expect.set_options(timeout=120_000)  # The first answers wait for the compiler.
pytestmark = pytest.mark.web
SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 375, "height": 740}}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


class Server:
    def __init__(self, folder, *arguments):
        self.folder, self.arguments, self.port = folder, arguments, 0
        self.start()

    def start(self):
        command = [*COMMAND, "web", "--no-browser", "--port", str(self.port), "--games", "games", *self.arguments]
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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    (folder / "mine.py").write_text("def first(observations, masks):\n    return masks.argmax(axis=1)")
    started = Server(folder, "--agent", "mine:first")
    yield started
    started.stop(signal.SIGINT)


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=QUIET
        )


@pytest.fixture
def page(browser, server):
    context, faults = browser.new_context(viewport=SIZES["desktop"]), []
    context.set_default_timeout(120_000)
    opened = context.new_page()
    opened.on("pageerror", faults.append)
    opened.on(
        "request", lambda request: request.url.startswith((server.address, "file:")) or faults.append(request.url)
    )
    opened.goto(server.address)
    yield opened
    context.close()
    assert not faults


def look(page, name):
    """At both widths nothing sticks out sideways, and every control has a name."""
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


def test_scoundrel_from_the_first_screen_to_its_review(page, server):
    start(page, "Scoundrel", 7, how=None)
    page.get_by_text("Rule options").click()
    look(page, "home")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.get_by_role("button", name="Take the 7 of diamonds as your weapon")).to_be_visible()
    does(page, page.get_by_role("img", name="7 of diamonds").click)
    expect(page.get_by_role("button", name="Fight the 8 of spades with the 7: lose 1")).to_contain_text("lose 1")
    look(page, "scoundrel")
    while not is_over(page):
        does(page, page.locator("[data-action]").first.click)
    look(page, "scoundrel-over")
    record = server.record(page)
    assert (record.deal, list(record.positions())[-1].over[0], "used_hints" in record.notes) == (7, True, False)

    page.keyboard.press("r")
    expect(page.get_by_text("The solver, which sees every card")).to_be_visible()
    page.get_by_role("button", name=re.compile("^Blunder")).first.click()
    look(page, "scoundrel-review")
    page.reload()
    expect(page.locator(".told")).to_contain_text("Blunder")
    page.keyboard.press("ArrowRight")
    moves = int(page.url.rpartition("/")[2])
    page.get_by_role("button", name="Play on from here").click()
    expect(page.locator(".badge")).to_have_text("seen before")
    assert server.record(page).actions == record.actions[:moves]
    page.go_back()
    expect(page.get_by_role("slider")).to_have_value(str(moves))


def test_stormy_by_keyboard_never_sends_the_secret_deal(page, server):
    sent, told = [], ""
    page.on("response", lambda response: "/api/games" in response.url and sent.append(response.text()))
    start(page, "Dark and Stormy Night", "Today's", how=None)
    page.get_by_role("radio", name="Hard").check()
    look(page, "home-stormy")
    page.get_by_role("button", name="Play", exact=True).click()
    page.wait_for_selector(".game")
    deal, game = str(server.record(page).deal), f"/api{urlsplit(page.url).fragment}"
    assert server.record(page).variant.changes == {"dark_start_tokens": 15}
    assert server.ask("GET", f"{game}/record")[0] == 400
    assert deal not in server.ask("GET", "/api/games")[1] + server.ask("POST", f"{game}/review")[1]
    while not is_over(page):
        assert not any(deal in text for text in sent)
        press(
            page, "2" if page.locator("[data-key='2']").count() and "trade" not in page.inner_text(".question") else "1"
        )
        told += page.inner_text(".log li >> nth=0")
    assert all(words in told for words in ("moves to hour", "Battle!", "falls"))
    assert deal in page.inner_text(".title")
    page.get_by_role("button", name="Review").click()
    page.get_by_role("slider").fill("40")
    look(page, "stormy-review")


def test_hints_and_undo_mark_a_game_and_the_list_keeps_it_apart(page, server):
    start(page, "Classic Scoundrel", "Winnable")
    page.keyboard.press("h")
    expect(page.locator("mark").first).to_have_text("best")
    look(page, "hint")
    press(page, "1")
    press(page, "u")
    expect(page.locator(".badge")).to_have_text(["hints", "undo"])
    while not is_over(page):
        press(page, "1")
    page.get_by_role("link", name="My games").click()
    expect(page.get_by_role("row", name="Classic Scoundrel")).to_contain_text(re.compile(r"none\s*0 of 1"))
    look(page, "list")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete Classic Scoundrel").click()
    expect(page.get_by_text("Classic Scoundrel")).to_have_count(0)


@pytest.mark.parametrize("agent", ["value", "mine:first"])
def test_an_agent_is_watched_with_its_values(page, server, agent):
    start(page, "Dark and Stormy Night", 3, how=None)
    page.get_by_label("Agent to watch").select_option(agent)
    page.get_by_role("button", name="Watch").click()
    page.wait_for_selector(".game")
    for _ in range(24):
        press(page, "n")
    expect(page.locator(".move.next")).to_contain_text("%")
    look(page, "watch")
    does(page, page.get_by_role("button", name="Play through").click)
    assert (server.record(page).player, len(server.record(page).actions) > 24) == (agent, True)


def test_a_real_table_of_scoundrel_is_the_game_of_its_deck(page, server):
    env = gymnasium.make(SCOUNDREL)
    env.reset(seed=1)
    start(page, "Scoundrel", how="Play with real cards")
    does(page, page.get_by_role("button", name="ace of spades").click)
    expect(page.get_by_role("button", name="ace of spades")).to_have_count(0)
    look(page, "table-scoundrel")
    press(page, "u")
    while not is_over(page):
        if page.locator(".picker").count():
            does(
                page,
                page.locator(
                    f"[data-card='{env.unwrapped.view()['room'][page.locator('.room [role=img]').count()]}']"
                ).click,
            )
        else:
            best = page.locator(".move.best").first
            env.step(int(best.get_attribute("data-action")))
            does(page, best.click)
    assert list(server.record(page).positions())[-1].view(0) == env.unwrapped.view()
    assert "Won" in succeeds("replay", server.record(page).file)
    page.keyboard.press("r")
    expect(page.get_by_role("img", name=re.compile("The chance to win goes from"))).to_be_visible()


def test_a_real_table_of_stormy_says_which_pawns_to_move(page):
    start(page, "Dark and Stormy Night", how="Play with real cards")
    while "pawn from" not in page.inner_text(".stack"):
        tap, give = page.locator("[data-card^='4'], [data-card=JOKER]"), page.locator(".sheet [data-action]")
        does(
            page,
            tap.first.click
            if tap.count()
            else give.last.click
            if give.count()
            else page.locator("[data-action]").click,
        )
    expect(page.get_by_role("list", name="On your table")).to_contain_text("pawn from hour 1 to hour")
    look(page, "table-stormy")


def test_a_second_tab_a_double_click_and_a_restart_lose_nothing(page, server):
    start(page, "Dark and Stormy Night", 11)
    other = page.context.new_page()
    other.goto(page.url)
    other.wait_for_selector(".game")
    does(page, partial(page.get_by_role("button", name="Discard").dblclick, delay=60))
    press(other, "2")
    expect(other.get_by_role("alert")).to_contain_text("had moved on")
    assert server.record(page).actions == [4]
    look(other, "stale")

    server.stop()
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.start()
    press(page, "1")
    page.reload()
    expect(page.locator(".log li")).to_have_count(2)


def test_a_record_is_opened_and_its_text_stays_text(page, server, tmp_path):
    record = {"format": "solitaire-gym-record", "version": 1, "env": "Scoundrel-v0", "deal": 7, "actions": [44]}
    player = "<img src=x onerror=alert(1)>"

    def upload(content):
        (tmp_path / "game.json").write_text(json.dumps(content), "utf-16")
        page.goto(f"{server.address}#/games")
        page.get_by_label("Open a record").set_input_files(tmp_path / "game.json")

    for changes, message in [
        ({"actions": [44, 44]}, "Move 2"),
        ({"env": "mine:Other-v0"}, "Unknown env id"),
        ({"x": "y" * 5_000_000}, "limit"),
    ]:
        upload(record | changes)
        expect(page.get_by_role("alert")).to_contain_text(message)
    upload(record | {"player": player})
    expect(page.get_by_role("heading", level=2)).to_contain_text(player)
    page.get_by_role("link", name="My games").click()
    expect(page.get_by_role("listitem").first).to_contain_text(player)
    assert not page.locator("main img").count()


def test_the_page_from_the_review_command_works_alone(page, tmp_path):
    succeeds("review", "--env", SCOUNDREL, "--agent", "heuristic", "--deals", "0:20", "--html", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.get_by_role("button", name=re.compile(r"^[\d.]+ points")).nth(3).click()
    expect(page.locator(".review:visible .told")).to_contain_text("gave up")
    look(page, "review-page")


def test_other_hosts_other_sites_and_names_of_code_are_refused(server):
    new = {"env": "Stormy-v0", "mode": "watch", "deal": "1", "agent": "random"}
    assert server.ask("POST", "/api/games", new)[0] == 200
    assert server.ask("GET", "/", Host="rebound.example")[0] == 400
    assert server.ask("POST", "/api/games", new, Origin="http://other.example")[0] == 403
    assert server.ask("GET", "/api/games", Sec_Fetch_Site="cross-site")[0] == 403
    for changes in (
        {"agent": "os:getcwd"},
        {"agent": "model.zip"},
        {"agent": {}},
        {"env": "mine:Stormy-v0"},
        {"deal": "-1"},
        {"options": [1]},
    ):
        assert server.ask("POST", "/api/games", new | changes)[0] == 400
    assert server.ask("POST", "/api/games", "[")[0] == 400
    assert {
        server.ask("GET", path)[0] for path in ("/api/games/..%2Fmine", "/api/games/..", "/web/static/../api.py")
    } == {404}


def test_a_stated_host_is_behind_its_token(browser, tmp_path):
    server = Server(tmp_path, "--host", "127.0.0.2")  # Still this machine, but not the default.
    try:
        assert {server.ask("GET", path)[0] for path in ("/", "/?token=wrong", "/api/games")} == {403}
        page = browser.new_page()
        page.goto(server.address)
        expect(page.get_by_role("heading", name="New game")).to_be_visible()
        assert "token" in server.address.removeprefix(page.url)
    finally:
        server.stop()
