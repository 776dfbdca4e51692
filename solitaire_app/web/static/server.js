// Talks to the server, and tells the player when it is slow, gone or refusing.

import { find } from "../../../experiments/solitaire_experiments/reviewing/static/review.js";

const PATIENCE_MS = 500;
const PROBLEM_MS = 8000;
let problemTimer = 0;
let unanswered = 0;
let isOpening = false;

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} problem An error, or "" to clear the last. */
export function showProblem(problem) {
  find(document, "#problem").textContent = problem instanceof Error ? problem.message : String(problem);
  clearTimeout(problemTimer);
  if (problem) problemTimer = setTimeout(() => showProblem(""), PROBLEM_MS);
}

document.addEventListener("pointerdown", () => showProblem(""));

async function explainTheWait() {
  const status = await fetch("/api/status")
    .then((response) => response.json())
    .catch(() => ({}));
  const words = status.compiling ? "Compiling for this machine. It takes a moment, the first time only." : "Working…";
  if (unanswered) find(document, "#waiting").textContent = words;
}

/**
 * @param {"GET" | "POST" | "DELETE"} method
 * @param {string} path
 * @param {object} [content]
 * @returns {Promise<any>}
 */
export async function ask(method, path, content) {
  const timer = setInterval(explainTheWait, PATIENCE_MS);
  const body = content instanceof Blob ? content : content && JSON.stringify(content);
  unanswered += 1;
  try {
    const response = await fetch(`/api${path}`, { method, body }).catch(() => {
      throw new Refusal("The server does not answer. Your games are saved: start it again, then try once more.", 0);
    });
    const isJson = response.headers.get("content-type") === "application/json";
    if (response.ok) return await response.json();
    throw new Refusal(isJson ? (await response.json()).error : await response.text(), response.status);
  } finally {
    clearInterval(timer);
    unanswered -= 1;
    if (!unanswered) find(document, "#waiting").textContent = "";
  }
}

/**
 * Ask for a new game, and go to it.
 * @param {string} path
 * @param {object} content
 * @param {string} [screen]
 */
export async function openNew(path, content, screen = "") {
  if (isOpening) return; // A double click would make two.
  isOpening = true;
  try {
    location.hash = `#/games/${(await ask("POST", path, content)).id}${screen}`;
  } catch (error) {
    showProblem(error);
  } finally {
    isOpening = false;
  }
}
