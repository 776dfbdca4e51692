"""The app at 390 by 720, under a finger, and on a slow line."""

import itertools
import random

import pytest
from playwright.sync_api import expect

from web.browsing import choose, does, is_over, look, start

pytestmark = pytest.mark.web
TITLES = ["Scoundrel", "Dark and Stormy Night"]
OUT_OF_VIEW = """() => [...document.querySelectorAll(
    '.move, .question, .instructions li, .controls button, .picker button, .stepper, .result, .ways a')]
  .filter((each) => each.checkVisibility())
  .filter((each) => {
    const box = each.getBoundingClientRect();
    const frame = (each.closest('.say, .felt, .table') ?? document.documentElement).getBoundingClientRect();
    const fits = (top, bottom) => box.top >= top - 1 && box.bottom <= bottom + 1;
    return !fits(0, 720) || !fits(frame.top, frame.bottom) || box.left < 0 || box.right > 390;
  }).map((each) => each.textContent)"""
TOO_SMALL = """() => [...document.querySelectorAll('main *')]
  .filter((each) => each.checkVisibility() && [...each.childNodes].some((node) => node.nodeValue?.trim()))
  .filter((each) => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1) < 10)
  .map((each) => each.textContent)"""


def places_over_a_game(page, step):
    """Checks each screen, and returns every place at which the board and the controls were."""
    places = set()
    while True:
        assert page.evaluate(OUT_OF_VIEW) == page.evaluate(TOO_SMALL) == []
        if not page.locator(".say.grown").count():  # A long account of battles pushes the board down a little.
            places.add(str([page.locator(part).bounding_box() for part in (".board", ".controls")]))
        if is_over(page):
            return places
        step()


@pytest.mark.parametrize("title", TITLES)
def test_a_watched_game_and_its_review_fit_one_screen(phone, title):
    phone.emulate_media(reduced_motion="reduce")
    start(phone, title, 7, how=None)
    phone.get_by_label("Agent to watch").select_option("value")
    phone.get_by_role("button", name="Watch").click()
    phone.wait_for_selector(".game")
    assert len(places_over_a_game(phone, lambda: choose(phone, "[data-key=n]"))) == 1
    expect(phone.locator(".won")).to_be_visible()
    phone.get_by_role("button", name="Review").click()
    for frame in range(int(phone.get_by_role("slider").get_attribute("max")) + 1):
        phone.get_by_role("slider").fill(str(frame))
        assert phone.evaluate(OUT_OF_VIEW) == phone.evaluate(TOO_SMALL) == []
    expect(phone.get_by_role("button", name="Play on from here")).to_be_disabled()
    phone.get_by_role("link", name="See the result").click()
    expect(phone.locator(".won")).to_be_visible()


@pytest.mark.parametrize("title", TITLES)
def test_a_real_table_needs_no_scroll_and_no_tap_without_a_choice(phone, title):
    phone.emulate_media(reduced_motion="reduce")
    start(phone, title, how="Play with real cards")
    shuffle, instructions = random.Random(4), []

    def step():
        instructions.append(phone.locator(".instructions li").all_inner_texts())
        if cards := phone.locator(".picker:visible button:not(.used)").count():
            assert phone.locator(".picker button").first.bounding_box()["width"] >= 44
            choose(phone, f".picker button:not(.used) >> nth={shuffle.randrange(cards)}")
        else:
            assert phone.locator("[data-action]").count() > 1
            choose(phone, ".move.best")

    assert len(places_over_a_game(phone, step)) == 1
    assert not any(now and now == before for before, now in itertools.pairwise(instructions))
    assert ("very bottom" if title == "Scoundrel" else "Move the pawn") in str(instructions)
    choose(phone, "[data-key=u]")
    expect(phone.get_by_role("list", name="On your table")).to_contain_text("Taken back")
    assert phone.evaluate(OUT_OF_VIEW) == []
    look(phone, f"table-{title.split()[0].lower()}")


def tap_at(page, box):
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_taps_queue_on_a_slow_line(phone, server):
    start(phone, "Scoundrel", how="Play with real cards")
    cards = ["9C", "2H", "KS", "5D"]
    boxes = [phone.locator(f"[data-card='{card}']").bounding_box() for card in cards]
    slow = {"offline": False, "latency": 400, "downloadThroughput": -1, "uploadThroughput": -1}
    phone.context.new_cdp_session(phone).send("Network.emulateNetworkConditions", slow)
    for box in boxes:
        tap_at(phone, box)
        phone.wait_for_timeout(300)
    expect(phone.locator(".move.best").first).to_be_visible()
    assert server.record(phone).cards == cards


def test_a_second_tap_on_one_spot_does_no_harm(phone, server):
    start(phone, "Scoundrel", how="Play with real cards")
    for card in ("9C", "2H", "KS"):
        choose(phone, f"[data-card='{card}']")
    choose(phone, "[data-card='5D']")
    skip = phone.get_by_role("button", name="Skip the room").bounding_box()
    does(phone, lambda: phone.evaluate(TAP_TWICE, skip))
    expect(phone.get_by_role("alert")).to_contain_text("Two taps on one spot count as one")
    assert (server.record(phone).actions, len(server.record(phone).cards)) == ([44], 4)


# The first tap skips, and the second lands on the card that has come up in its place.
TAP_TWICE = """async ({x, y, width, height}) => {
  const spot = {clientX: x + width / 2 + 9, clientY: y + height / 2, detail: 1, bubbles: true, pointerType: 'touch'};
  const [first, second] = [0, 1].map(() => new PointerEvent('click', spot));
  Object.defineProperty(second, 'timeStamp', {value: first.timeStamp + 450});
  document.elementFromPoint(spot.clientX, spot.clientY).dispatchEvent(first);
  const deadline = performance.now() + 120_000;
  while (!document.querySelector('.picker button')) {
    if (performance.now() > deadline) throw new Error('The picker never came.');
    await new Promise(requestAnimationFrame);
  }
  document.querySelector('.picker button:not(.used)').dispatchEvent(second);
}"""


def test_a_wrong_card_is_fixed_and_either_twin_is_fought(phone, server):
    start(phone, "Scoundrel", how="Play with real cards")
    for card in ("9S", "3C", "3S", "5D"):
        choose(phone, f"[data-card='{card}']")
    choose(phone, "[data-twin]")
    left = phone.locator(".room [role=img]").evaluate_all("(all) => all.map((each) => each.ariaLabel)")
    assert sorted(left) == ["3 of clubs", "5 of diamonds", "9 of spades"]
    phone.get_by_role("button", name="Fix a card").click()
    phone.get_by_role("button", name="Card 1, 9 of spades").press("Enter")
    choose(phone, "[data-card='9C']")
    expect(phone.get_by_role("list", name="On your table")).to_contain_text("All the later play stands")
    assert (server.record(phone).cards[0], len(server.record(phone).actions)) == ("9C", 1)


def test_house_rules_are_set_and_shown(phone, server):
    start(phone, "Scoundrel", 7, how=None)
    phone.get_by_text("Rule options").click()
    phone.get_by_label("Skipped cards are").select_option("shuffled")
    phone.get_by_label("Only a room's first potion heals").uncheck()
    phone.get_by_role("button", name="Play", exact=True).click()
    choose(phone, ".move:has-text('Skip')")
    expect(phone.get_by_text("Skipped, by room, each shuffled")).to_be_visible()
    assert server.record(phone).variant.changes == {"skipped": "shuffled", "one_potion_a_room": False}
    look(phone, "house-rules")
