"""Fixing a card, counting first attempts, and what a phone shows of them."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from web.browsing import Server, choose, does, is_over, look, press, start

pytestmark = pytest.mark.web
STORMY = "Dark and Stormy Night"
RAISES = "def once(observations, masks):\n    assert masks[0, 44]\n    return [44]"


@pytest.fixture
def server(tmp_path):
    """Each test begins with no saved game."""
    (tmp_path / "mine.py").write_text(RAISES)
    yield (started := Server(tmp_path, "--agent", "mine:once"))
    started.stop(signal.SIGINT)


def enter(page, *entries):
    """Cards by their names, and moves by the start of their words."""
    for entry in entries:
        choose(page, f"[data-card='{entry}']" if len(entry) < 4 or entry == "JOKER" else f"[data-move^='{entry}']")


def fix(page, wrong, card, changes=True):
    page.get_by_role("button", name="Fix a card").press("Enter")
    page.get_by_role("button", name=re.compile(rf"^Card \d+, {wrong}")).last.press("Enter")
    choose(page, f"[data-card='{card}']") if changes else page.locator(f"[data-card='{card}']").press("Enter")


def room(page):
    return page.locator(".room [role=img]").evaluate_all("(all) => all.map((each) => each.ariaLabel)")


def two_rooms(page):
    start(page, "Scoundrel", how="Play with real cards")
    enter(page, "7C", "5D", "9S", "4H", "Take the 5", "Fight the 9 of spades with", "Fight the 7 of clubs with")
    enter(page, "3S", "8D", "6C", "Drink the 4", "Fight the 3 of spades with")


def test_a_move_follows_its_card_and_undo_reverses_the_fix(phone, server):
    two_rooms(phone)
    before = server.record(phone)
    fix(phone, "7 of clubs", "8C")
    expect(phone.locator(".panel strong")).to_have_text("17")
    assert len(server.record(phone).actions) == len(before.actions)
    phone.get_by_role("button", name="Fix a card").press("Enter")
    expect(phone.locator(".picker")).to_be_visible()
    choose(phone, "[data-key=u]")
    expect(phone.locator(".picker")).to_be_hidden()
    assert (server.record(phone).cards, server.record(phone).actions) == (before.cards, before.actions)


def test_entries_go_only_once_the_player_has_seen_them_and_agreed(phone, server):
    two_rooms(phone)
    before, asked = server.record(phone).actions, []
    phone.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    with phone.expect_event("dialog"):
        fix(phone, "7 of clubs", "QC", changes=False)
    expect(phone.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert "Fight the 7 of clubs" in asked[0] and "Drink" not in asked[0]
    assert server.record(phone).actions == before
    phone.once("dialog", lambda dialog: dialog.accept())
    fix(phone, "7 of clubs", "QC")
    expect(phone.locator(".instructions")).to_contain_text("5 later entries wait")
    enter(phone, "Fight the queen of clubs bare")
    assert len(server.record(phone).actions) == len(before)


def test_twins_keep_their_names(phone, server):
    start(phone, "Scoundrel", how="Play with real cards")
    enter(phone, "7C", "7S", "2H", "3D", "Fight the 7 of clubs bare")
    fix(phone, "7 of clubs", "8C")
    assert room(phone) == ["7 of spades", "2 of hearts", "3 of diamonds"]
    fix(phone, "8 of clubs", "9C")
    enter(phone, "Drink", "Take", "4H", "7C", "5H")
    choose(phone, "[data-twin]")
    assert sorted(room(phone)) == ["4 of hearts", "5 of hearts", "7 of spades"]
    assert server.record(phone).cards == ["9C", "7S", "2H", "3D", "4H", "7C", "5H"]
    phone.reload()
    expect(phone.locator(".log li").first).to_contain_text("7 of clubs")


def test_a_fix_in_stormy_asks_about_a_new_trade_and_says_which_pawn_moves(phone, server):
    start(phone, STORMY, how="Play with real cards")
    end_round = ["JOKER", "Discard", "JOKER"]
    enter(phone, "AH", "Give the ace of hearts to Abigail", *end_round, "AS", "Give the ace of spades to Abigail")
    enter(phone, *end_round, "4C", "Give the 4 of clubs to Carrie", *end_round, "2D", "Give the 2 of diamonds to Bruce")
    look(phone, "stormy-picker")
    phone.set_viewport_size({"width": 390, "height": 720})
    picker, sheet = (phone.locator(part).last.bounding_box() for part in (".picker", ".sheet"))
    assert picker["y"] >= sheet["y"] + sheet["height"]
    phone.get_by_role("button", name="Fix a card").press("Enter")
    expect(phone.locator(".entered button").last).to_contain_text(re.compile("round 1.*Abigail", re.S))
    look(phone, "stormy-entered")
    phone.locator(".entered button").last.press("Enter")
    expect(phone.locator(".question")).to_contain_text("Card 1, ace of hearts, round 1, Abigail")
    look(phone, "stormy-picked")
    choose(phone, "[data-card='2H']")
    expect(phone.locator(".question")).to_have_text("Does Abigail trade?")
    look(phone, "stormy-waiting")
    enter(phone, "Keep", "Keep")
    enter(phone, *end_round, "Keep", "2D", "Give the 2 of diamonds to Bruce", *end_round, "Keep")
    fix(phone, "2 of diamonds", "4D")
    expect(phone.locator(".instructions")).to_contain_text("Move the pawn: Bruce from 1 to 3")


def test_a_double_tap_undoes_one_entry(phone, server):
    two_rooms(phone)
    does(phone, phone.locator("[data-key=u]").dblclick)
    phone.wait_for_load_state("networkidle")
    assert len(server.record(phone).actions) == 4


def lose(page):
    while not is_over(page):
        press(page, "1")


def results(page):
    page.get_by_role("link", name="My games").click()
    return page.get_by_role("row").nth(1)


def test_opening_a_deal_twice_spoils_nothing_and_the_days_deal_resumes(page, server):
    start(page, "Scoundrel", 5)
    start(page, "Scoundrel", 5)
    played = page.url
    press(page, "1")
    start(page, "Scoundrel", 5)
    press(page, "2")  # It turns no card.
    page.goto(played)
    lose(page)
    expect(results(page)).to_contain_text(re.compile(r"0 of 1: 0% .*1 lost, 0 aided, 0 unfinished"))
    start(page, "Scoundrel", "Today's")
    press(page, "1")
    today = page.url
    start(page, "Scoundrel", "Today's")
    assert page.url == today


def test_a_game_that_was_opened_before_its_deal_was_played_is_marked(page):
    start(page, "Scoundrel", 5)
    first = page.url
    start(page, "Scoundrel", 5)
    press(page, "1")
    page.goto(first)
    expect(page.locator(".badge")).to_have_text(["seen before"])


# The first tap changes the screen, and the second lands on whatever control the new one has.
TAP_THROUGH = """async (control, next) => {
  await new Promise((done) => setTimeout(done, 1100));  // Or the first would itself be a bounce of the last pair.
  const spot = {clientX: 99, clientY: 99, detail: 1, bubbles: true, cancelable: true, pointerType: 'touch'};
  const [first, second] = [0, 1].map(() => new PointerEvent('click', spot));
  Object.defineProperty(second, 'timeStamp', {value: first.timeStamp + 450});
  control.dispatchEvent(first);
  while (control.isConnected || !document.querySelector(next)) {
    if (performance.now() - first.timeStamp > 120_000) throw new Error('The next screen never came.');
    await new Promise(requestAnimationFrame);
  }
  document.querySelector(next).dispatchEvent(second);
}"""


def test_a_double_tap_does_nothing_on_the_next_screen(phone, server):
    start(phone, "Scoundrel", "Winnable", how=None)
    phone.get_by_role("button", name="Play", exact=True).evaluate(TAP_THROUGH, "[data-key=h]")
    phone.get_by_role("link", name="My games").press("Enter")
    phone.get_by_role("link", name="Resume").evaluate(TAP_THROUGH, "[data-action]")
    phone.wait_for_load_state("networkidle")
    assert (server.record(phone).actions, server.record(phone).notes.get("used_hints")) == ([], None)
    lose(phone)
    phone.get_by_role("button", name="Play again").evaluate(TAP_THROUGH, "[data-key=h]")
    phone.wait_for_load_state("networkidle")
    assert "used_hints" not in server.record(phone).notes
    expect(phone.locator(".title")).to_contain_text("solver")


def test_every_begun_attempt_counts_and_open_ones_make_a_range(page, server):
    for deal, finish in ((1, lose), (2, lambda page: press(page, "u")), (3, lambda page: None)):
        start(page, "Scoundrel", deal)
        press(page, "1")
        finish(page)
    page.on("dialog", lambda dialog: dialog.accept())
    results(page)
    page.get_by_role("button", name="Delete Scoundrel, deal 1").click()
    expect(page.get_by_role("listitem")).to_have_count(2)
    expect(results(page)).to_contain_text(re.compile(r"0 of 3: 0% to 67% .*1 lost, 1 aided, 1 unfinished"))
    look(page, "attempts")


def test_the_rules_told_are_those_in_force_and_the_form_keeps_them(page):
    start(page, "Scoundrel", 7, how=None)
    page.get_by_text("Rule options").click()
    page.get_by_role("radio", name="Hard").check()
    page.locator("[name=start_health]").fill("11")
    expect(page.get_by_role("radio", name="Hard")).not_to_be_checked()
    for name in ("may_skip", "play_last_room"):
        page.locator(f"[name={name}]").uncheck()
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".rules")).to_contain_text(re.compile("42 of the 44.*11 health.*No room may be skipped", re.S))
    assert not re.search("return in order|all 44|may skip", page.text_content("main"))
    lose(page)
    over = page.url
    does(page, page.get_by_role("button", name="Play again").click)
    assert page.url != over and "11" in page.inner_text(".panel strong")
    page.go_back()
    page.go_back()
    expect(page.locator("[name=may_skip]")).not_to_be_checked()
    start(page, STORMY, 7)
    expect(page.locator(".say")).to_contain_text("To win")


def test_a_review_knows_the_opening_chance_and_when_it_is_outdated(page):
    start(page, "Scoundrel", how="Play with real cards")
    game = page.url
    page.get_by_role("button", name="Review").click()
    expect(page.locator(".findings")).to_contain_text(re.compile(r"began at 9\d\.\d%"))
    other = page.context.new_page()
    other.goto(game)
    enter(other, "7C")
    page.get_by_role("button", name="Play on from here").click()
    expect(page.get_by_role("alert")).to_contain_text("changed in another tab")


def test_on_a_phone_marks_open_their_own_moves_and_the_board_comes_into_view(phone):
    start(phone, STORMY, 123456789012, how=None)
    phone.get_by_label("Agent to watch").select_option("random")
    phone.get_by_role("button", name="Watch").click()
    clipped = "(all) => all.filter((each) => each.scrollHeight > each.clientHeight + 1).length"
    while phone.wait_for_selector(".game") and not is_over(phone):
        press(phone, "n")
        assert not phone.locator(".say, .move, .title .note").evaluate_all(clipped)
    phone.get_by_role("button", name="Review").click()
    expect(phone.locator(".blunder").nth(2)).to_be_attached()
    assert not phone.locator(".title h2").evaluate_all(clipped)
    for mark in phone.locator(".blunder").all():
        reached = set()
        for _ in range(8):  # Marks may overlap.
            mark.tap(force=True)
            reached.add(phone.get_by_role("slider").input_value())
        assert mark.get_attribute("data-frame") in reached
    costs = [float(re.search(r"gave up ([\d.]+)", each)[1]) for each in phone.locator(".findings li").all_inner_texts()]
    assert costs == sorted(costs, reverse=True)
    phone.locator(".findings li button").last.tap()
    expect(phone.locator(".board")).to_be_in_viewport(ratio=1)
    look(phone, "marks")


def test_watching_stops_at_the_end_and_at_a_failure(phone, server):
    for agent in ("random", "mine:once"):
        start(phone, "Scoundrel", 7, how=None)
        phone.get_by_label("Agent to watch").select_option(agent)
        phone.get_by_role("button", name="Watch").click()
        phone.get_by_role("button", name="Play through").click()
        if agent == "random":
            phone.wait_for_selector(".lost")
            ended = server.record(phone)
            press(phone, "u")
            press(phone, "u")
            press(phone, "n")
            assert not is_over(phone) and server.record(phone) == ended
        else:
            expect(phone.get_by_role("alert")).to_contain_text("AssertionError")
            with phone.expect_response(lambda response: response.request.method == "POST"):
                phone.keyboard.press("p")
            expect(phone.get_by_role("alert")).to_contain_text("AssertionError")
        expect(phone.get_by_role("button", name="Play through")).to_be_visible()
    navigation = phone.get_by_role("navigation").bounding_box()
    assert phone.get_by_role("alert").bounding_box()["y"] >= navigation["y"] + navigation["height"] - 2
    expect(phone.locator("#problem")).to_be_empty()


def test_a_record_with_an_unknown_ending_is_refused(page, server, tmp_path):
    record = {"format": "solitaire-gym-record", "version": 1, "env": "Scoundrel-v0", "deal": 7, "actions": []}
    (tmp_path / "game.json").write_text(json.dumps(record | {"ended_by": "boredom"}))
    page.goto(f"{server.address}#/games")
    page.get_by_label("Open a record").set_input_files(tmp_path / "game.json")
    expect(page.get_by_role("alert")).to_contain_text('Unknown "ended_by"')
