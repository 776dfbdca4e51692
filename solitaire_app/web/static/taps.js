// Tells a tap that is meant from the second half of one that bounced.

const BOUNCE_MS = 600;
const SAME_SPOT_PX = 24;

let last = { x: 0, y: 0, at: -Infinity, move: "" };

/**
 * A second tap on one spot would land on whatever the first had brought up, unless it repeats a move like a trade.
 * @param {MouseEvent} event
 * @param {HTMLElement | null} control
 * @param {boolean} atTable With a mouse, and away from a real table, only a double click counts as one.
 */
export function isBounce(event, control, atTable) {
  if (event.detail === 0) return false; // It came from the keyboard.
  const tap = { x: event.clientX, y: event.clientY, at: event.timeStamp, move: control?.dataset.move ?? "" };
  const isSameSpot = tap.at - last.at < BOUNCE_MS && Math.hypot(tap.x - last.x, tap.y - last.y) < SAME_SPOT_PX;
  const isWary = atTable || event.detail > 1 || /** @type {PointerEvent} */ (event).pointerType === "touch";
  if (isSameSpot && isWary && !(control?.hasAttribute("data-repeats") && tap.move === last.move)) return true;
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
