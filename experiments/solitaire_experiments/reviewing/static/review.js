// Steps through the games of a review. The server has drawn every position; this only shows one at a time.

/**
 * @template {Element} [Found=HTMLElement]
 * @param {ParentNode} root
 * @param {string} selector
 * @returns {Found}
 */
export function find(root, selector) {
  const found = root.querySelector(selector);
  if (!found) throw new Error(`The page has no ${selector}.`);
  return /** @type {Found} */ (found);
}

/**
 * @param {HTMLElement} section
 * @param {number} wanted
 */
function showFrame(section, wanted) {
  const frames = section.querySelectorAll("template");
  const frame = Math.max(0, Math.min(frames.length - 1, Math.trunc(wanted) || 0));
  const [table, told] = /** @type {DocumentFragment} */ (frames[frame].content.cloneNode(true)).children;
  find(section, ".table").replaceChildren(table);
  find(section, ".told").replaceChildren(told);
  /** @type {HTMLInputElement} */ (find(section, "input")).valueAsNumber = frame;
  section.dataset.at = String(frame);
  section.style.setProperty("--progress", `${(100 * frame) / Math.max(1, frames.length - 1)}%`);
  section.dispatchEvent(new CustomEvent("frame", { bubbles: true, detail: frame }));
}

/**
 * Where marks overlap, each tap goes on to the next of them.
 * @param {HTMLElement} section
 * @param {MouseEvent} event
 */
function markUnder(section, event) {
  const marks = document.elementsFromPoint(event.clientX, event.clientY).filter((each) => each.matches(".blunder"));
  const frames = marks.map((mark) => mark.getAttribute("data-frame"));
  return frames[(frames.indexOf(section.dataset.at ?? null) + 1) % frames.length];
}

/**
 * @param {HTMLElement} section
 * @param {MouseEvent} event
 */
function followClick(section, event) {
  const target = /** @type {Element} */ (event.target);
  const { frame, step } = target.closest("button")?.dataset ?? {};
  const graph = target.closest(".graph")?.getBoundingClientRect();
  if (frame) {
    showFrame(section, Number((graph && event.detail && markUnder(section, event)) || frame));
    if (find(section, ".table").getBoundingClientRect().top < 0) section.scrollIntoView();
  } else if (step) {
    showFrame(section, Number(section.dataset.at) + Number(step));
  } else if (graph) {
    const last = section.querySelectorAll("template").length - 1;
    showFrame(section, Math.round((last * (event.clientX - graph.left)) / graph.width));
  }
}

/**
 * @param {HTMLElement} root
 * @param {number} [firstFrame]
 */
export function mountReviews(root, firstFrame = 0) {
  const sections = [.../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(".review"))];
  for (const section of sections) {
    const slider = /** @type {HTMLInputElement} */ (find(section, "input"));
    slider.addEventListener("input", () => showFrame(section, slider.valueAsNumber));
    section.addEventListener("click", (event) => followClick(section, event));
    section.hidden = section !== sections[0];
    showFrame(section, firstFrame);
  }
  const links = /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll("[data-open]"));
  /** @param {{open?: string, at?: string} | null} place */
  const open = (place) => {
    for (const section of sections) section.hidden = section.dataset.game !== (place?.open ?? sections[0].dataset.game);
    const opened = find(root, ".review:not([hidden])");
    showFrame(opened, Number(place?.at));
    (place ? opened : root).scrollIntoView();
  };
  if (!links.length) return;
  // Each case that is opened is a step in the history, so that Back returns to the table, and a reload stays put.
  if (history.state) open(history.state);
  window.addEventListener("popstate", (event) => open(event.state));
  root.addEventListener("frame", () => {
    const { game, at } = find(root, ".review:not([hidden])").dataset;
    if (history.state) history.replaceState({ open: game, at }, "");
  });
  for (const link of links) {
    link.addEventListener("click", () => {
      history.pushState({ ...link.dataset }, "");
      open(link.dataset);
    });
  }
}

document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const section = /** @type {HTMLElement | null} */ (document.querySelector(".review:not([hidden])"));
  if (step && section && !event.altKey && !(event.target instanceof HTMLInputElement)) {
    showFrame(section, Number(section.dataset.at) + step);
  }
});
