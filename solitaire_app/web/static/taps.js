// Tells a tap that is meant from the second half of one that bounced.

const BOUNCE_MS = 600;
const SAME_SPOT_PX = 24;

let last = { x: 0, y: 0, at: -Infinity, move: "" };
/** @type {{x: number, y: number, at: number, screen: Element | null}} */
let lastAnywhere = { x: 0, y: 0, at: -Infinity, screen: null };

/**
 * @param {MouseEvent} event
 * @param {{x: number, y: number, at: number}} tap
 */
function follows(event, tap) {
  const distance = Math.hypot(event.clientX - tap.x, event.clientY - tap.y);
  return event.timeStamp - tap.at < BOUNCE_MS && distance < SAME_SPOT_PX;
}

/**
 * Stops a tap that was aimed at the screen before, whatever the new one has in that spot.
 * @param {MouseEvent} event
 */
export function guardNewScreen(event) {
  if (event.detail === 0) return;
  const screen = document.querySelector("main > *");
  const isOnScreen = screen?.contains(/** @type {Node} */ (event.target));
  if (isOnScreen && screen !== lastAnywhere.screen && follows(event, lastAnywhere)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (screen) {
    lastAnywhere = { x: event.clientX, y: event.clientY, at: event.timeStamp, screen };
  }
}

/**
 * A second tap on one spot would land on whatever the first had brought up, unless it repeats a move like a trade.
 * @param {MouseEvent} event
 * @param {HTMLElement | null} control
 * @param {boolean} atTable With a mouse, and away from a real table, only a double click counts as one.
 */
export function isBounce(event, control, atTable) {
  if (event.detail === 0) return false; // It came from the keyboard.
  const tap = { x: event.clientX, y: event.clientY, at: event.timeStamp, move: control?.dataset.move ?? "" };
  const isWary = atTable || event.detail > 1 || /** @type {PointerEvent} */ (event).pointerType === "touch";
  const isRepeat = control?.hasAttribute("data-repeats") && tap.move === last.move;
  if (follows(event, last) && isWary && !isRepeat) return true;
  last = tap;
  return false;
}

/**
 * A card or a sheet stands for its move. If it has several, the player is shown them.
 * @param {Element} clicked
 * @returns {HTMLElement | null}
 */
export function controlMeantBy(clicked) {
  const direct = clicked.closest("button");
  const own = /** @type {HTMLElement[]} */ ([...(clicked.closest(".target")?.querySelectorAll("button") ?? [])]);
  if (direct || own.length < 2) return direct ?? own[0] ?? null;
  own[0].focus();
  return null;
}
