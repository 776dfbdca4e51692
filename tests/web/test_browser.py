"""The browser app in real Chromium, against a real server on loopback. Run by `make test-web`."""

import json
import os
import re
import socket
import subprocess
import urllib.request
from functools import partial
from urllib.parse import urlsplit

import gymnasium
import pytest
from playwright.sync_api import expect

from helpers import COMMAND, SCOUNDREL, succeeds
from solitaire_experiments.storage.records import read_record
from web.browsing import Server, choose, does, is_over, look, press, start

pytestmark = pytest.mark.web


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
        choose(page, "[data-action]")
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
    expect(page.get_by_role("listitem").first).to_contain_text(re.compile(r"Classic Scoundrel Lost.*hints"))
    expect(page.get_by_role("row", name="Classic Scoundrel")).to_have_count(0)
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
    env, played = gymnasium.make(SCOUNDREL), []
    env.reset(seed=1)
    start(page, "Scoundrel", how="Play with real cards")
    does(page, page.get_by_role("button", name="ace of spades").click)
    page.get_by_role("button", name="ace of spades, used").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is in already, as card 1")
    look(page, "table-scoundrel")
    press(page, "u")
    while not is_over(page):
        if page.locator(".picker:visible").count():
            card = env.unwrapped.view()["room"][page.locator(".room [role=img]").count()]
            choose(page, f"[data-card='{card}']")
        else:
            choose(page, ".move.best")
        for action in server.record(page).actions[len(played) :]:  # Forced moves are among them.
            played.append(action)
            env.step(action)
    assert list(server.record(page).positions())[-1].view(0) == env.unwrapped.view()
    assert "Won" in succeeds("replay", server.record(page).file)
    page.keyboard.press("r")
    expect(page.get_by_role("img", name=re.compile("The chance to win goes from"))).to_be_visible()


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
    expect(page.locator(".findings")).to_contain_text(player)
    page.get_by_role("link", name="My games").click()
    expect(page.get_by_role("listitem").first).to_contain_text(player)
    assert not page.locator("main img").count()


def test_the_page_from_the_review_command_works_alone(page, tmp_path):
    succeeds("review", "--env", SCOUNDREL, "--agent", "heuristic", "--deals", "0:20", "--html", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.get_by_role("button", name=re.compile(r"^deal \d+ move")).nth(3).click()
    expect(page.locator(".review:visible .told")).to_contain_text("gave up")
    look(page, "review-page")
    page.go_back()
    expect(page.get_by_role("button", name=re.compile(r"^deal \d+ move")).nth(3)).to_be_visible()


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


def test_forms_keep_what_was_chosen_and_say_what_is_wrong(page):
    start(page, "Scoundrel", "By number", how=None)
    page.get_by_text("Rule options").click()
    page.locator("[name=weapon_hits_equal]").check()
    page.get_by_role("radio", name="Hard").check()
    expect(page.locator("[name=weapon_hits_equal]")).to_be_checked()
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Type the deal's number")
    page.get_by_label("Deal number").fill("901")
    page.locator("[name=start_health]").fill("2.5")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("must be a whole number")
    page.locator("[name=start_health]").fill("10")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".title")).to_contain_text("Hard")
    assert "_" not in page.inner_text("main")
    game = page.url
    page.get_by_role("navigation").get_by_role("link", name="New game").click()
    expect(page.get_by_role("radio", name="Hard")).to_be_checked()
    page.get_by_role("link", name="Go on with Scoundrel").click()
    assert page.url == game


def test_nothing_marks_a_game_as_hinted_by_surprise(page, server):
    start(page, "Scoundrel", 902)
    game = page.url
    choose(page, "[data-action]")
    press(page, "Enter")
    page.goto(f"{game}/review/1.5")
    expect(page.get_by_text("This game is not over")).to_be_visible()
    assert (len(server.record(page).actions), "used_hints" in server.record(page).notes) == (2, False)
    page.get_by_role("button", name="Review it anyway").click()
    page.get_by_role("link", name="Back to the game").click()
    expect(page.locator(".badge")).to_have_text("hints")
    choose(page, "[data-action]")
    while not is_over(page):
        press(page, "Enter")
    expect(page.get_by_role("button", name="Review")).to_be_focused()


def test_a_game_is_downloaded_as_its_record(page, server):
    start(page, "Scoundrel", 903)
    while not is_over(page):
        press(page, "1")
    record = server.record(page)
    page.get_by_role("link", name="My games").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()
    assert read_record(download.value.path()).actions == record.actions != []


def test_keys_pressed_during_a_compile_play_one_move(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    server = Server(tmp_path)
    try:
        page = browser.new_page()
        page.set_default_timeout(600_000)
        page.goto(server.address)
        start(page, "Dark and Stormy Night", 5)
        page.keyboard.press("h")  # The network is compiled last.
        expect(page.locator("#waiting")).to_contain_text("Compiling")
        press(page, "1")
        assert (len(server.record(page).actions), server.record(page).notes["used_hints"]) == (1, True)
    finally:
        server.stop()


def test_a_cut_off_upload_logs_nothing_and_scripts_have_their_type(tmp_path, capfd):
    server = Server(tmp_path)
    try:
        with socket.create_connection(("127.0.0.1", server.port)) as line:
            line.sendall(
                b"POST /api/records HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nContent-Length: 99\r\n\r\n{" % server.port
            )
        with urllib.request.urlopen(f"{server.address}web/static/app.js") as answer:
            assert answer.headers.get_content_type() == "text/javascript"
    finally:
        server.stop()
    assert "Traceback" not in capfd.readouterr().err


# In a network of its own, so the machine's is left alone: the app on one end of a cable, and a visitor on the other.
TWO_NETWORKS = """
ip link set lo up
unshare --net sleep 600 & visitor=$!
trap 'kill $visitor $app' EXIT
until [ "$(readlink /proc/$visitor/ns/net)" != "$(readlink /proc/self/ns/net)" ]; do sleep 0.1; done
visit() { nsenter --target $visitor --net "$@"; }
ip link add here type veth peer name there netns $visitor
ip address add 192.0.2.1/24 dev here; ip link set here up
visit ip address add 192.0.2.2/24 dev there; visit ip link set there up
"$@" web --no-browser --games games --host 192.0.2.1 --port 8044 > address & app=$!
until [ -s address ]; do kill -0 $app; sleep 0.2; done
visit "$1" -c "$VISITOR" "$(cat address)"
"""
VISITOR = """
import sys, urllib.request as web
browser = web.build_opener(web.ProxyHandler({}), web.HTTPCookieProcessor())
for address in ("http://192.0.2.1:8044/api/games", sys.argv[1], "http://192.0.2.1:8044/api/games"):
    try:
        print(browser.open(address).status)
    except web.HTTPError as refusal:
        print(refusal.code)
"""


def test_another_machine_gets_in_with_the_token_alone(tmp_path):
    command = ["unshare", "--map-root-user", "--net", "bash", "-ec", TWO_NETWORKS, "-", *COMMAND]
    ran = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"VISITOR": VISITOR}, stdout=subprocess.PIPE, text=True, timeout=600
    )
    assert ran.stdout.split() == ["403", "200", "200"]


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
