// One game: playing it, watching it, or following a real table. The server knows the rules; this knows none.

import { find } from "../../../experiments/solitaire_experiments/reviewing/static/review.js";
import { badges, button, drawn, element, fitWords } from "./dom.js";
import { redraw } from "./motion.js";
import { ask, openNew, Refusal, showProblem } from "./server.js";
import { controlMeantBy, isBounce } from "./taps.js";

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
 * @property {number} recorded More than `moves` while one looks back at a watched game.
 * @property {number} newMoves How many of those came of the last tap.
 * @property {string} cards
 * @property {string[]} tips
 * @property {string} problem
 * @property {string[]} instructions
 * @property {object} again What to ask for, to play another game like it.
 * @property {boolean} canUndo
 * @property {boolean} canReview
 * @property {string} rules
 */

/** @typedef {{do: string, action?: number, move?: string, twin?: string, card?: string, place?: number, answers?: boolean[]}} GameRequest */

const AUTOPLAY_MS = 900;
const BOUNCED = "Two taps on one spot count as one.";

/** @param {Game} game */
function logOf(game) {
  const entries = game.log.map(([move, ...events], age) =>
    element("li", { value: game.moves - age }, move, ...events.map((event) => element("p", {}, event))),
  );
  return element("ol", { className: "log" }, ...entries);
}

/**
 * What to do with the real pieces; or else a rule that is new to this player; or else what just happened.
 * @param {Game} game
 */
function wordsFor(game) {
  if (game.instructions.length) {
    return element(
      "ul",
      { className: "instructions", ariaLabel: "On your table" },
      ...game.instructions.map((instruction) => element("li", {}, instruction)),
    );
  }
  const key = (/** @type {string} */ tip) => `told ${tip.replace(/\d+/g, "")}`;
  const here = `${location.hash} ${game.revision}`;
  const tip = game.tips.find((each) => (localStorage.getItem(key(each)) ?? here) === here);
  if (tip) localStorage.setItem(key(tip), here);
  const lately = game.log.slice(0, game.newMoves).reverse().flat().join(" ");
  return element("p", { className: tip ? "tip" : "lately" }, game.problem || (tip ?? lately));
}

/**
 * @param {string} id
 * @param {AbortSignal} leaving
 */
export async function gameScreen(id, leaving) {
  const path = `/games/${id}`;
  /** @type {Game} */
  let game = await ask("GET", path);
  /** @type {GameRequest[]} The first is on its way to the server. */
  const queue = [];
  /** @type {{entered: string, all: string, picked?: HTMLElement} | null} */
  let fixing = null;
  let [autoplays, timer] = [false, 0];

  const [title, say, table, picker, eventLog] = ["title", "say", "table", "picker", "event-log"].map((className) =>
    element("div", { className }),
  );
  const controls = makeControls();
  const rules = element(
    "details",
    { className: "rules" },
    element("summary", {}, "How to play"),
    drawn("", game.rules),
  );
  const stack = element(
    "div",
    { className: "stack" },
    say,
    element("div", { className: "felt" }, table, picker),
    element("div", { className: "controls" }, ...Object.values(controls)),
  );
  const screen = element(
    "div",
    { className: "game" },
    title,
    element("div", { className: "columns" }, stack, element("aside", {}, eventLog, rules)),
  );

  /**
   * A tap that waited was made on an older picture, so it counts only if the same thing is still on offer.
   * @param {GameRequest} request
   */
  function isOffered(request) {
    if (request.do === "move")
      return [...table.querySelectorAll("button")].some((each) => each.dataset.move === request.move);
    if (request.do === "tap") return game.cards !== "";
    return !game.over || request.do === "undo" || request.do === "correct";
  }

  /**
   * Stepping through the recorded part of a watched game only looks at it.
   * @param {GameRequest} request
   */
  function toSend(request) {
    if (game.mode === "watch" && request.do === "undo") return { do: "look", moves: Math.max(0, game.moves - 1) };
    if (game.moves < game.recorded) return { do: "look", moves: game.moves + 1 };
    return { ...request, revision: game.revision };
  }

  /**
   * A fix may need the player's consent. The server asks, and gets the request again with the answer.
   * @param {GameRequest} request
   * @returns {Promise<Game>}
   */
  function send(request) {
    return ask("POST", path, toSend(request)).catch((error) => {
      if (!(error instanceof Refusal && error.status === 428)) throw error;
      return send({ ...request, answers: [...(request.answers ?? []), confirm(error.message)] });
    });
  }

  /** @param {MouseEvent} event */
  function undo(event) {
    if (game.mode !== "watch" && isBounce(event, null, game.mode === "table")) return showProblem(BOUNCED);
    [fixing, autoplays] = [null, false];
    act({ do: "undo" });
  }

  /** @param {GameRequest} request */
  async function act(request) {
    if (queue.push(request) > 1) return;
    for (; queue.length && !leaving.aborted; queue.shift()) {
      try {
        if (!isOffered(queue[0]))
          throw new Error("The table had changed before your last tap, so that was not played.");
        game = await send(queue[0]);
        showProblem(game.problem);
      } catch (error) {
        autoplays = false;
        if (error instanceof Refusal && error.status === 409) game = await ask("GET", path).catch(() => game);
        showProblem(error);
        queue.length = 1;
      }
      draw();
    }
  }

  async function toggleFixing() {
    fixing = fixing ? null : await ask("GET", `${path}/cards`).catch(showProblem);
    drawWords();
  }

  /** They are made once and never move, so no click can miss them. */
  function makeControls() {
    /** @type {Record<string, [label: string, onclick: (event: MouseEvent) => unknown]>} */
    const all = {
      n: ["Next move", () => act({ do: "advance" })],
      p: [
        "Play through",
        () => {
          autoplays = !autoplays;
          game.problem = ""; // The policy gets another try.
          drawWords();
        },
      ],
      h: ["Hint", () => act({ do: "hint" })],
      f: ["Fix a card", toggleFixing],
      u: [game.mode === "watch" ? "Back" : "Undo", undo],
      a: ["Play again", () => openNew("/games", game.again)],
      r: ["Review", () => location.assign(`#${path}/review`)],
    };
    const keys = [...{ play: "haur", watch: "npaur", table: "faur", opened: "r" }[game.mode]];
    return Object.fromEntries(
      keys.map((key) => {
        const made = button("", all[key][1], { ariaKeyShortcuts: key });
        made.dataset.key = key;
        made.append(element("span", {}, all[key][0]), " ", element("kbd", { ariaHidden: "true" }, key.toUpperCase()));
        return [key, made];
      }),
    );
  }

  function drawWords() {
    const picked = fixing?.picked;
    const asks = picked ? `${picked.ariaLabel}. Which card is it really?` : "Which card was wrong?";
    say.className = `say ${game.over ? (game.won ? "won" : "lost") : ""}`;
    /** @type {HTMLElement[]} */
    const lines = [element("p", { className: "question" }, fixing ? asks : game.question)];
    if (!fixing) lines.push(wordsFor(game));
    if (game.instructions.length && !game.over) lines.reverse(); // Shuffle, then turn a card.
    say.replaceChildren(...lines);
    fitWords(say);
    picker.innerHTML = game.cards;
    if (fixing) picker.innerHTML = picked ? fixing.all : fixing.entered;
    for (const card of picker.querySelectorAll("button[data-card]")) {
      card.classList.toggle("picked", card.getAttribute("data-card") === picked?.dataset.name);
    }
    picker.hidden = picker.innerHTML === "";
    const isLive = !game.over;
    autoplays &&= isLive && !game.problem;
    /** @type {Record<string, boolean>} */
    const works = {
      n: isLive,
      p: isLive,
      h: isLive && game.canReview,
      a: game.over,
      f: game.canUndo,
      u: game.canUndo,
      r: game.canReview && (game.over || game.mode !== "play"),
    };
    for (const [key, control] of Object.entries(controls)) {
      control.disabled = !works[key];
      control.hidden = game.over ? "hp".includes(key) : key === "a";
      control.classList.toggle("primary", key === (game.over ? "r" : "n"));
    }
    if (controls.p) find(controls.p, "span").textContent = autoplays ? "Pause" : "Play through";
    if (controls.f) find(controls.f, "span").textContent = fixing ? "Cancel" : "Fix a card";
    clearTimeout(timer);
    if (autoplays) timer = setTimeout(() => queue.length || act({ do: "advance" }), AUTOPLAY_MS);
  }

  function draw() {
    const focused = document.activeElement;
    const hadFocus = screen.contains(focused) && focused?.matches(":focus-visible");
    title.replaceChildren(
      element("h2", {}, game.title),
      ...badges(game.marks),
      element("span", { className: "note" }, game.about),
    );
    eventLog.replaceChildren(
      element("p", { className: "note" }, game.note),
      element("h3", {}, "What happened"),
      logOf(game),
    );
    redraw(table, game.board);
    drawWords();
    screen.dataset.revision = game.revision;
    screen.classList.toggle("triumph", game.won);
    find(document, "#spoken").textContent = [...(game.log[0] ?? []), ...game.instructions, game.question].join(" ");
    const staysPut =
      !game.over && [controls.u, controls.n, controls.p].some((each) => each === focused && !each.disabled);
    if (hadFocus && !staysPut) {
      const next =
        screen.querySelector("[data-card]:not(.used), [data-action]") ?? (game.over ? controls.r : controls.n);
      /** @type {HTMLElement | undefined} */ (next)?.focus({ preventScroll: true });
    }
  }

  /** @param {MouseEvent} event */
  function followTap(event) {
    const control = controlMeantBy(/** @type {Element} */ (event.target));
    const { action, move, twin, card, place } = control?.dataset ?? {};
    if (!(action || card || place)) return;
    if (isBounce(event, control, game.mode === "table")) return showProblem(BOUNCED);
    if (action) {
      act({ do: "move", action: Number(action), move, twin });
    } else if (fixing && control && place) {
      fixing.picked = control;
      drawWords();
    } else {
      act(fixing ? { do: "correct", place: Number(fixing.picked?.dataset.place), card } : { do: "tap", card });
      fixing = null;
    }
  }

  /** @param {KeyboardEvent} event */
  function followKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || !/^\w$/.test(event.key)) return;
    /** @type {HTMLElement | null} */ (screen.querySelector(`[data-key="${event.key.toLowerCase()}"]`))?.click();
  }

  screen.addEventListener("click", followTap);
  document.addEventListener("keydown", followKey, { signal: leaving });
  leaving.addEventListener("abort", () => clearTimeout(timer));
  draw();
  showProblem(game.problem);
  return screen;
}
