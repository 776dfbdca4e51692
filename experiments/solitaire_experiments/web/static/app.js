// The address names the screen, so a reload, the back button and a second tab all work.

import { find, mountReviews } from "../../pages/static/review.js";
import { button, drawn, element } from "./dom.js";
import { gameScreen } from "./game.js";
import { homeScreen } from "./home.js";
import { listScreen } from "./list.js";
import { ask, openNew, showProblem } from "./server.js";

let visit = new AbortController();

/**
 * @param {string} id
 * @param {number} frame
 */
async function reviewScreen(id, frame) {
  const screen = drawn("", (await ask("POST", `/games/${id}/review`)).html);
  mountReviews(screen, frame);
  const section = find(screen, ".review");
  screen.addEventListener("frame", () => history.replaceState(null, "", `#/games/${id}/review/${section.dataset.at}`));
  find(screen, "[data-do=play-on]").onclick = () =>
    openNew(`/games/${id}/play-on`, { moves: Number(section.dataset.at) });
  return screen;
}

/** @param {AbortSignal} leaving */
function screenOfAddress(leaving) {
  const [, part, id, review, frame] = location.hash.split("/");
  if (part !== "games") return homeScreen();
  if (!id) return listScreen();
  return review ? reviewScreen(encodeURIComponent(id), Number(frame)) : gameScreen(encodeURIComponent(id), leaving);
}

async function navigate() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const main = find(document, "main");
  showProblem("");
  main.replaceChildren();
  const screen = await screenOfAddress(signal).catch((error) => {
    if (!signal.aborted) showProblem(error);
    return element("p", {}, button("Try again", navigate));
  });
  if (signal.aborted) return;
  main.replaceChildren(screen);
  document.title = `${main.querySelector("h2")?.textContent ?? "Sorry"} - Solitaire Gym`;
}

window.addEventListener("hashchange", navigate);
navigate();
