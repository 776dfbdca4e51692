// The saved games, the player's results, and opening a record from elsewhere.

import { badges, button, element } from "./dom.js";
import { ask, openNew, showProblem } from "./server.js";

/**
 * @typedef {object} Listed
 * @property {string} id
 * @property {string} title
 * @property {string} about
 * @property {string} status
 * @property {string[]} marks
 * @property {string} [mode] A damaged file has none.
 * @property {boolean} [over]
 * @property {string} [started]
 */

/**
 * @param {Listed} game
 * @param {() => unknown} refresh
 */
function entry(game, refresh) {
  const address = `#/games/${game.id}`;
  const remove = async () => {
    if (confirm(`Delete this game of ${game.title} for good?`))
      await ask("DELETE", `/games/${game.id}`).then(refresh, showProblem);
  };
  const started = game.started
    ? new Date(game.started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })
    : "";
  const words = element(
    "div",
    {},
    element("b", {}, game.title),
    ` ${game.status} `,
    ...badges(game.marks),
    element("p", { className: "note" }, [game.about, started].filter(Boolean).join(" · ")),
  );
  const links = element(
    "div",
    { className: "actions" },
    !!game.mode && !game.over && game.mode !== "opened" && element("a", { href: address }, "Resume"),
    !!game.over && element("a", { href: address }, "Result"),
    !!game.mode && element("a", { href: `${address}/review` }, "Review"),
    !!game.over && element("a", { href: `/api/games/${game.id}/record`, download: `${game.id}.json` }, "Download"),
    button("Delete", remove, { className: "link", ariaLabel: `Delete ${game.title}, ${game.about}` }),
  );
  return element("li", {}, words, links);
}

/** @param {string[][]} results */
function resultsTable(results) {
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const note =
    "Unaided counts the first attempt at each deal that was new to you, and that the solver did not pick. Aided and unfinished attempts might have gone either way, so they make the rate a range. In brackets is the 95% interval.";
  return element(
    "section",
    {},
    element("table", {}, row("th", ["Your results", "Won unaided"]), ...results.map((cells) => row("td", cells))),
    element("p", { className: "note" }, note),
  );
}

/** @returns {Promise<HTMLElement>} */
export async function listScreen() {
  /** @type {{games: Listed[], results: string[][]}} */
  const { games, results } = await ask("GET", "/games");
  const file = element("input", { type: "file", accept: ".json,application/json" });
  file.onchange = async () => {
    if (file.files?.length) await openNew("/records", file.files[0], "/review");
    file.value = "";
  };
  /** @returns {Promise<void>} */
  const refresh = async () => screen.replaceWith(await listScreen());
  const screen = element(
    "div",
    { className: "list" },
    element("h2", {}, "My games"),
    results.length > 0 && resultsTable(results),
    element("label", { className: "upload" }, "Open a record, such as an agent's from bench: ", file),
    games.length ? element("ul", {}, ...games.map((game) => entry(game, refresh))) : element("p", {}, "No games yet."),
  );
  return screen;
}
