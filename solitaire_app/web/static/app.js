// The address names the screen, so a reload, the back button and a second tab all work.

import { find, mountReviews } from "../../../experiments/solitaire_experiments/reviewing/static/review.js";
import { button, drawn, element } from "./dom.js";
import { gameScreen } from "./game.js";
import { homeScreen } from "./home.js";
import { listScreen } from "./list.js";
import { ask, openNew, showProblem } from "./server.js";
import { guardNewScreen } from "./taps.js";

let visit = new AbortController();

/**
 * @param {string} id
 * @param {number} frame
 */
async function reviewScreen(id, frame) {
  const review = await ask("POST", `/games/${id}/review`);
  const screen = drawn("", review.html);
  const section = find(screen, ".review");
  /** @type {HTMLButtonElement} */
  const playOn = find(screen, "[data-do=play-on]");
  screen.addEventListener("frame", () => {
    history.replaceState(null, "", `#/games/${id}/review/${section.dataset.at}`);
    playOn.disabled = review.over && Number(section.dataset.at) === review.moves;
  });
  playOn.onclick = () =>
    openNew(`/games/${id}/play-on`, { moves: Number(section.dataset.at), revision: review.revision });
  find(screen, "[data-do=back]").setAttribute("href", `#/games/${id}`);
  mountReviews(screen, frame);
  return screen;
}

/**
 * A review in mid-game shows the best moves, so the player is asked first.
 * @param {string} id
 * @param {number} frame
 */
async function reviewOrWarning(id, frame) {
  const game = await ask("GET", `/games/${id}`);
  if (game.mode !== "play" || game.over || game.marks.includes("hints")) return reviewScreen(id, frame);
  const goOn = async () => warning.replaceWith(await reviewScreen(id, frame));
  /** @type {HTMLElement} */
  const warning = element(
    "div",
    {},
    element("h2", {}, "This game is not over"),
    element("p", {}, "A review shows the best moves, so it would mark the game as played with hints."),
    element(
      "div",
      { className: "actions" },
      element("a", { href: `#/games/${id}` }, "Back to the game"),
      button("Review it anyway", () => goOn().catch(showProblem)),
    ),
  );
  return warning;
}

/** @param {AbortSignal} leaving */
function screenOfAddress(leaving) {
  const [, part, id, review, frame] = location.hash.split("/");
  if (part !== "games") return homeScreen();
  if (!id) return listScreen();
  return review ? reviewOrWarning(encodeURIComponent(id), Number(frame)) : gameScreen(encodeURIComponent(id), leaving);
}

async function navigate() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const main = find(document, "main");
  showProblem("");
  main.replaceChildren();
  const screen = await screenOfAddress(signal).catch((error) => {
    const cause = element("p", { role: "alert" }, error.message);
    return element("div", {}, cause, button("Try again", navigate));
  });
  if (signal.aborted) return;
  main.replaceChildren(screen);
  document.title = `${main.querySelector("h2")?.textContent ?? "Sorry"} - Solitaire Gym`;
}

document.addEventListener("click", guardNewScreen, { capture: true });
window.addEventListener("hashchange", navigate);
navigate();
