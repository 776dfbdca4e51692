// One game: playing it, watching it, or following a real table. The server knows the rules; this knows none.

import { find } from "../../pages/static/review.js";
import { badges, button, drawn, element } from "./dom.js";
import { ask, Refusal, showProblem } from "./server.js";

/**
 * @typedef {object} Game
 * @property {string} title
 * @property {string} about
 * @property {"play" | "watch" | "table" | "opened"} mode
 * @property {string[]} marks
 * @property {string} revision
 * @property {string} board
 * @property {string} question
 * @property {boolean} over
 * @property {boolean} won
 * @property {string} note
 * @property {string[][]} log The last moves, the newest first: each in words, then what followed.
 * @property {number} moves
 * @property {string} cards
 * @property {string[]} chores
 * @property {boolean} canUndo
 * @property {boolean} canReview
 * @property {string} rules
 */

const AUTOPLAY_MS = 900;

/** @param {Game} game */
function logOf(game) {
  const entries = game.log.map(([move, ...events], age) =>
    element("li", { value: game.moves - age }, move, ...events.map((event) => element("p", {}, event))),
  );
  return element("ol", { className: "log" }, ...entries);
}

/**
 * Outline whatever the last move changed.
 * @param {ParentNode} before
 * @param {ParentNode} after
 */
function markChanges(before, after) {
  for (const piece of /** @type {NodeListOf<HTMLElement>} */ (after.querySelectorAll("[data-piece]"))) {
    const old = /** @type {HTMLElement | null} */ (before.querySelector(`[data-piece="${piece.dataset.piece}"]`));
    if (old && old.dataset.state !== piece.dataset.state) piece.classList.add("changed");
  }
}

/**
 * A card or a sheet stands for its move. If it has several, the player is shown them.
 * @param {Element} clicked
 * @returns {HTMLElement | null}
 */
function moveMeantBy(clicked) {
  const direct = clicked.closest("button");
  const own = /** @type {HTMLElement[]} */ ([...(clicked.closest(".target")?.querySelectorAll("button") ?? [])]);
  if (direct || own.length < 2) return direct ?? own[0] ?? null;
  own[0].focus();
  for (const move of own) move.animate({ scale: [1, 1.08, 1] }, 300);
  return null;
}

/**
 * @param {string} id
 * @param {AbortSignal} leaving
 */
export async function gameScreen(id, leaving) {
  const path = `/games/${id}`;
  const screen = element("div", { className: "game" });
  /** @type {Game} */
  let game = await ask("GET", path);
  let [isBusy, autoplays, timer] = [false, false, 0];
  const rules = element(
    "details",
    { className: "rules" },
    element("summary", {}, "How to play"),
    drawn("", game.rules),
  );
  rules.open = !localStorage.getItem(`knows ${game.title}`) && matchMedia("(width >= 62rem)").matches;

  /** @param {object} deed */
  async function act(deed) {
    if (isBusy) return;
    isBusy = true;
    clearTimeout(timer);
    try {
      game = await ask("POST", path, { ...deed, revision: game.revision });
      showProblem("");
      if (game.over) localStorage.setItem(`knows ${game.title}`, "yes");
    } catch (error) {
      autoplays = false;
      if (error instanceof Refusal && error.status === 409) game = await ask("GET", path).catch(() => game);
      showProblem(error);
    }
    isBusy = false;
    if (!leaving.aborted) draw();
  }

  function toggleAutoplay() {
    autoplays = !autoplays;
    draw();
  }

  function controls() {
    const isLive = !game.over;
    /** @type {[shown: boolean, label: string, key: string, deed: () => unknown][]} */
    const all = [
      [game.mode === "watch" && isLive, "Next move", "n", () => act({ do: "advance" })],
      [game.mode === "watch" && isLive, autoplays ? "Pause" : "Play through", "p", toggleAutoplay],
      [game.mode === "play" && isLive && game.canReview, "Hint", "h", () => act({ do: "hint" })],
      [game.canUndo, game.mode === "watch" ? "Back" : "Undo", "u", () => act({ do: "undo" })],
      [game.canReview && (game.over || game.mode !== "play"), "Review", "r", () => location.assign(`#${path}/review`)],
    ];
    const buttons = all
      .filter(([shown]) => shown)
      .map(([, label, key, deed]) => {
        const made = button(label, deed, { id: `key-${key}`, ariaKeyShortcuts: key });
        made.classList.toggle("primary", key === "n" || (key === "r" && game.over));
        made.dataset.key = key;
        made.append(" ", element("kbd", { ariaHidden: "true" }, key.toUpperCase()));
        return made;
      });
    return element("div", { className: "actions" }, ...buttons, game.over && element("a", { href: "#/" }, "New game"));
  }

  function draw() {
    const [table, focused] = [drawn("table", game.board), document.activeElement];
    const hadFocus = screen.contains(focused) && focused?.matches(":focus-visible");
    markChanges(screen, table);
    const chores = game.chores.map((chore) => element("li", {}, chore));
    const turn = element(
      "div",
      { className: `turn ${game.over ? (game.won ? "won" : "lost") : ""}` },
      element("p", { className: "question" }, game.question),
      controls(),
    );
    const main = element(
      "div",
      { className: "stack" },
      turn,
      // On a narrow screen the log is out of sight, under the table.
      game.moves > 0 && element("p", { className: "lately", ariaHidden: "true" }, game.log[0].join(" ")),
      chores.length > 0 && element("ul", { className: "chores", ariaLabel: "On your table" }, ...chores),
      game.cards !== "" && drawn("picker", game.cards),
      table,
      game.note !== "" && element("p", { className: "note" }, game.note),
    );
    const aside = element("aside", {}, game.log.length > 0 && element("h3", {}, "What happened"), logOf(game), rules);
    const title = element(
      "div",
      { className: "title" },
      element("h2", {}, game.title),
      element("span", { className: "note" }, game.about),
    );
    title.append(...badges(game.marks));
    screen.replaceChildren(title, element("div", { className: "columns" }, main, aside));
    screen.dataset.revision = game.revision;
    find(document, "#spoken").textContent = [...(game.log[0] ?? []), ...game.chores, game.question].join(" ");
    if (hadFocus) {
      const next =
        document.getElementById(focused?.id ?? "") ?? screen.querySelector("[data-action], [data-card], button");
      /** @type {HTMLElement | null} */ (next)?.focus({ preventScroll: true });
    }
    clearTimeout(timer);
    if (autoplays && !game.over) timer = setTimeout(() => act({ do: "advance" }), AUTOPLAY_MS);
  }

  screen.addEventListener("click", (event) => {
    const { action, card } = moveMeantBy(/** @type {Element} */ (event.target))?.dataset ?? {};
    // The second half of a double click would land on whatever the first half brought up.
    if ((action || card) && event.detail > 1) showProblem("A double click counts as one move.");
    else if (action) act({ do: "move", action: Number(action) });
    else if (card) act({ do: "tap", card });
  });
  /** @param {KeyboardEvent} event */
  const followKey = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || !/^\w$/.test(event.key)) return;
    /** @type {HTMLElement | null} */ (screen.querySelector(`[data-key="${event.key.toLowerCase()}"]`))?.click();
  };
  document.addEventListener("keydown", followKey, { signal: leaving });
  leaving.addEventListener("abort", () => clearTimeout(timer));
  draw();
  return screen;
}
