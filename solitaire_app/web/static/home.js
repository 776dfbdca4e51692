// Choosing a new game.

import { button, drawn, element } from "./dom.js";
import { ask, openNew, showProblem } from "./server.js";

/**
 * @typedef {number | string | boolean | null} Value
 * @typedef {{name: string, label: string, choices: string[], value: Value}} RuleOption
 * @typedef {object} Offer
 * @property {string} id
 * @property {string} title
 * @property {string} blurb
 * @property {string} credit
 * @property {string} preview
 * @property {RuleOption[]} options
 * @property {Record<string, Record<string, Value>>} difficulties
 * @property {string[]} agents
 * @property {boolean} hasSolver
 * @property {boolean} hasTable
 */

/**
 * @param {string} legend
 * @param {[value: string, ...label: (Node | string)[]][]} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
function radios(legend, choices, chosen, choose) {
  const labels = choices.map(([value, ...label]) => {
    const radio = { type: "radio", name: legend, value, checked: value === chosen, onchange: () => choose(value) };
    return element("label", {}, element("input", radio), ...label);
  });
  return element("fieldset", {}, element("legend", {}, legend), element("div", { className: "choices" }, ...labels));
}

/**
 * @param {RuleOption} option
 * @returns {{label: HTMLElement, set: (value: Value) => void, get: () => Value}}
 */
function optionField({ name, label, choices, value }) {
  if (choices.length) {
    const list = element(
      "select",
      { name },
      ...choices.map((choice) => new Option(choice.replaceAll("_", " "), choice)),
    );
    return {
      label: element("label", {}, label, list),
      set: (to) => Object.assign(list, { value: to }),
      get: () => list.value,
    };
  }
  const type = { boolean: "checkbox", string: "text" }[/** @type {string} */ (typeof value)] ?? "number";
  const input = element("input", { name, type, placeholder: "no limit" });
  const typed = () => (type === "text" ? input.value : input.value === "" ? null : input.valueAsNumber);
  return {
    label: element("label", {}, label, input),
    set: (to) => Object.assign(input, type === "checkbox" ? { checked: to } : { value: to ?? "" }),
    get: () => (type === "checkbox" ? input.checked : typed()),
  };
}

/** @param {Offer} offer */
function settings(offer) {
  const fields = Object.fromEntries(offer.options.map((option) => [option.name, optionField(option)]));
  const usual = offer.difficulties.normal;
  const ofLevels = Object.keys(usual).filter((name) =>
    Object.values(offer.difficulties).some((level) => level[name] !== usual[name]),
  );
  /** @param {string} level It sets only the options that a difficulty is made of. */
  const setLevel = (level) => {
    localStorage.setItem("difficulty", level);
    for (const name of ofLevels) fields[name].set(offer.difficulties[level][name]);
  };
  const chosen = () => Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.get()]));
  for (const [name, field] of Object.entries(fields)) field.set(usual[name]);
  const lastLevel = localStorage.getItem("difficulty") ?? "";
  setLevel(lastLevel in offer.difficulties ? lastLevel : "normal");
  const kept = JSON.parse(sessionStorage.getItem(offer.id) ?? "{}");
  for (const name of Object.keys(kept)) fields[name]?.set(kept[name]);
  let deal = "random";
  const number = element("input", { inputMode: "numeric", ariaLabel: "Deal number", placeholder: "7", hidden: true });
  const agent = element("select", { ariaLabel: "Agent to watch" }, ...offer.agents.map((name) => new Option(name)));
  const form = element("form", { className: "settings", noValidate: true });

  /** @param {string} mode */
  const start = (mode) => {
    const wrong = form.querySelector("input:invalid");
    if (wrong) {
      wrong.closest("details")?.setAttribute("open", "");
      /** @type {HTMLElement} */ (wrong).focus();
      return showProblem(`"${wrong.parentElement?.textContent}" must be a whole number.`);
    }
    return openNew("/games", {
      env: offer.id,
      mode,
      options: chosen(),
      agent: agent.value,
      deal: deal === "number" ? number.value : deal,
    });
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    start("play");
  };

  /** @type {[string, string][]} */
  const deals = [
    ["random", "Random"],
    ["daily", "Today's"],
    ["number", "By number"],
  ];
  if (offer.hasSolver) deals.splice(2, 0, ["winnable", "Winnable"]);
  const dealChoice = radios("Deal", deals, deal, (value) => {
    deal = value;
    number.hidden = value !== "number";
  });
  dealChoice.lastElementChild?.append(number);
  const levels = Object.keys(offer.difficulties);
  form.append(
    radios(
      "Difficulty",
      levels.map((level) => [level, level[0].toUpperCase() + level.slice(1)]),
      "",
      setLevel,
    ),
    dealChoice,
    element(
      "details",
      { open: Object.entries(chosen()).some(([name, value]) => !ofLevels.includes(name) && value !== usual[name]) },
      element("summary", {}, "Rule options"),
      ...Object.values(fields).map((field) => field.label),
    ),
    element(
      "div",
      { className: "actions" },
      element("button", { className: "primary" }, "Play"),
      offer.hasTable && button("Play with real cards", () => start("table")),
      element(
        "span",
        { className: "joined" },
        button("Watch", () => start("watch")),
        agent,
      ),
    ),
  );
  /** A difficulty is chosen for just as long as the options are its own. */
  const showLevel = () => {
    for (const radio of form.querySelectorAll("input")) {
      const level = radio.name === "Difficulty" && offer.difficulties[radio.value];
      if (level) radio.checked = ofLevels.every((name) => fields[name].get() === level[name]);
    }
  };
  /** @param {Event} event */
  const keep = (event) => {
    if (event.type === "input" && /** @type {HTMLInputElement} */ (event.target).type === "radio") return;
    sessionStorage.setItem(offer.id, JSON.stringify(chosen()));
    showLevel();
  };
  Object.assign(form, { oninput: keep, onchange: keep });
  showLevel();
  const preview = Object.assign(drawn("preview", offer.preview), { inert: true });
  return element(
    "div",
    { className: "setup" },
    form,
    element("div", {}, preview, element("p", { className: "note" }, offer.credit)),
  );
}

export async function homeScreen() {
  /** @type {Offer[]} */
  const offers = await ask("GET", "/setup");
  /** @type {import("./list.js").Listed[]} */
  const saved = (await ask("GET", "/games")).games;
  const open = saved.find((game) => (game.mode === "play" || game.mode === "table") && !game.over);
  const resume =
    !!open &&
    element(
      "a",
      { className: "resume", href: `#/games/${open.id}` },
      `Go on with ${open.title}, ${open.status.toLowerCase()}`,
    );
  const slot = element("div", {});
  /** @param {string} id */
  const choose = (id) => {
    localStorage.setItem("game", id);
    slot.replaceChildren(...offers.filter((offer) => offer.id === id).map(settings));
  };
  const first = offers.find((offer) => offer.id === localStorage.getItem("game")) ?? offers[0];
  const games = radios(
    "Game",
    offers.map(({ id, title, blurb }) => [id, element("b", {}, title), element("small", {}, blurb)]),
    first.id,
    choose,
  );
  games.className = "games";
  choose(first.id);
  return element("div", {}, resume, element("h2", {}, "New game"), games, slot);
}
