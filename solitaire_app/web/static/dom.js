// Builds elements. Text always goes in as text; only `drawn` takes HTML, which the server has made.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string | false)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false));
  return made;
}

/**
 * @param {string} className
 * @param {string} html
 */
export function drawn(className, html) {
  return element("div", { className, innerHTML: html });
}

/**
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {Partial<HTMLButtonElement>} [more]
 */
export function button(label, onclick, more = {}) {
  return element("button", { type: "button", onclick, ...more }, label);
}

/** @param {string[]} marks */
export function badges(marks) {
  return marks.map((mark) => element("span", { className: "badge" }, mark));
}

/**
 * A box of fixed height shrinks its words a little until they fit. If they still do not, it grows.
 * @param {HTMLElement} box
 */
export function fitWords(box) {
  if (!box.isConnected) return void requestAnimationFrame(() => box.isConnected && fitWords(box));
  box.classList.remove("grown");
  for (const scale of [1, 0.92, 0.84]) {
    box.style.setProperty("--fit", String(scale));
    if (box.scrollHeight <= box.clientHeight + 1) return;
  }
  box.classList.add("grown");
}
