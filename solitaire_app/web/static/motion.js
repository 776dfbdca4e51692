// Shows what a move changed: cards are dealt, slide and leave, and pawns and tokens move.

const MOTION = { duration: 260, easing: "ease-out" };

/**
 * Each card and piece, by a name that it keeps from one position to the next.
 * @param {Element} table
 */
function piecesOf(table) {
  /** @type {Map<string, {piece: HTMLElement, box: DOMRect}>} */
  const found = new Map();
  for (const piece of /** @type {NodeListOf<HTMLElement>} */ (
    table.querySelectorAll("[data-piece], .card[role]:not(.back)")
  )) {
    let name = piece.dataset.piece ?? piece.ariaLabel ?? "";
    while (found.has(name)) name += "'";
    found.set(name, { piece, box: piece.getBoundingClientRect() });
  }
  return found;
}

/**
 * @param {Element} piece
 * @param {DOMRect} from
 * @param {DOMRect} to
 * @param {number} delay
 */
function slide(piece, from, to, delay) {
  const unit = piece instanceof SVGGraphicsElement ? (piece.getScreenCTM()?.a ?? 1) : 1;
  const x = (from.x + from.width / 2 - to.x - to.width / 2) / unit;
  const y = (from.y + from.height / 2 - to.y - to.height / 2) / unit;
  const scale = piece.matches(".card") ? from.width / to.width : 1;
  if (Math.hypot(x, y) > 2) {
    piece.animate({ translate: [`${x}px ${y}px`, "0 0"], scale: [scale, 1] }, { ...MOTION, delay, fill: "backwards" });
  }
}

/**
 * @param {HTMLElement} card
 * @param {DOMRect} box
 */
function leave(card, box) {
  card.className += " leaving";
  card.ariaHidden = "true";
  card.style.cssText = `left: ${box.x}px; top: ${box.y}px; --width: ${box.width}px`;
  document.body.append(card);
  card.animate({ opacity: [1, 0], translate: ["0 0", "0 -2.5rem"] }, MOTION).onfinish = () => card.remove();
}

/**
 * @param {HTMLElement} table
 * @param {string} html The new position, as the server has drawn it.
 */
export function redraw(table, html) {
  const before = piecesOf(table);
  table.innerHTML = html;
  const [after, deck] = [piecesOf(table), table.querySelector(".card.back")?.getBoundingClientRect()];
  const moves = before.size > 0 && !matchMedia("(prefers-reduced-motion: reduce)").matches;
  let dealt = 0;
  for (const [name, { piece, box }] of after) {
    const old = before.get(name);
    if (old && old.piece.dataset.state !== piece.dataset.state) piece.classList.add("changed");
    if (moves && old && piece.matches(".card, g")) slide(piece, old.box, box, 0);
    else if (moves && !old && deck && piece.matches(".card")) slide(piece, deck, box, 50 * dealt++);
  }
  for (const [name, { piece, box }] of before) {
    if (moves && !after.has(name) && piece.matches(".card")) leave(piece, box);
  }
}
