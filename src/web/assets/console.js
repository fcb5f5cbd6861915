// Every page works without this. It shows times in the browser's zone, keeps live pages up to
// date, lets "/" reach the search, and lets keys answer approvals.

const REFRESH_MS = 3000;
const MOVING_REFRESH_MS = 1000;
const CONTROLS = "a, button, input, select, textarea, summary";

let hasInput = false;

/** @param {ParentNode} root */
function localise(root) {
  // Swedish writes times as ISO 8601 does.
  const format = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "medium" });
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    if (Number.isNaN(moment.getTime())) continue;
    time.title = time.textContent ?? "";
    time.textContent = format.format(moment);
  }
}

/** @param {Node} node */
function formOf(node) {
  return node instanceof HTMLFormElement ? node.dataset.form : undefined;
}

/**
 * Changes only what differs, so that focus, selection and open details stay.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  // Each page gives its forms new tokens, and the old ones stay good.
  if (formOf(shown) && formOf(shown) === formOf(fresh)) return;
  // A button or link that now does something else must not keep the focus.
  if (
    !(shown instanceof Element && fresh instanceof Element) ||
    shown.nodeName !== fresh.nodeName ||
    shown.nodeName === "FORM" ||
    shown.getAttribute("href") !== fresh.getAttribute("href")
  ) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((child, place) => (place < before.length ? patch(before[place], child) : shown.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

/**
 * What a click on it would do.
 * @param {Element | undefined} control
 */
function meaning(control) {
  const attributes = ["href", "name", "value"].map((name) => control?.getAttribute(name));
  return [control?.nodeName, ...attributes, control?.closest("form")?.dataset.form].join();
}

/**
 * The element that stands in `fresh` where this one does in `live`.
 * @param {Element} element
 * @param {Element} live
 * @param {Element} fresh
 * @returns {Element | undefined}
 */
function twin(element, live, fresh) {
  const parent = element.parentElement;
  if (element === live || !parent) return fresh;
  return twin(parent, live, fresh)?.children[[...parent.children].indexOf(element)];
}

/**
 * What a page offers and how its items stand, without what changes by the second.
 * @param {Element} page
 */
function gist(page) {
  const controls = [...page.querySelectorAll("a, button")].map(meaning);
  return [...controls, ...[...page.querySelectorAll(".badge")].map((badge) => badge.textContent)].join();
}

/**
 * Whether an update would lose what the user has filled in, take away a question that they may be
 * reading, or change what the pointer is on.
 * @param {Element} live
 * @param {Element} fresh
 * @param {Element | undefined} pointed
 */
function wouldMislead(live, fresh, pointed) {
  const questions = [...live.querySelectorAll("form [name=seen]")];
  const guarded = pointed ? [...questions, pointed] : questions;
  return hasInput || guarded.some((control) => meaning(control) !== meaning(twin(control, live, fresh)));
}

/** @param {Element} live */
async function refresh(live) {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(30_000) });
  // The session has ended, or the item is gone.
  if (response.redirected || response.status === 404) return hasInput ? undefined : location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main > div");
  if (!fresh) return;
  localise(fresh);
  const pointed = [...live.querySelectorAll(":hover")].findLast((element) => element.matches(CONTROLS));
  const isHeld = wouldMislead(live, fresh, pointed);
  document.getElementById("held")?.toggleAttribute("hidden", !isHeld || gist(live) === gist(fresh));
  if (isHeld) return;
  const top = pointed?.getBoundingClientRect().top ?? 0;
  patch(live, fresh);
  if (pointed?.isConnected) scrollBy(0, pointed.getBoundingClientRect().top - top);
}

async function keepFresh() {
  const stale = document.getElementById("stale");
  for (let pause = MOVING_REFRESH_MS; stale; ) {
    await new Promise((resume) => setTimeout(resume, pause));
    const [live, began] = [document.querySelector("[data-live]"), Date.now()];
    if (!live) return;
    if (!document.hidden) stale.hidden = await refresh(live).then(() => true, () => false);
    // A busy server is asked less often.
    const least = document.querySelector("[data-moving]") ? MOVING_REFRESH_MS : REFRESH_MS;
    pause = Math.max(least, 10 * (Date.now() - began));
  }
}

/** @param {KeyboardEvent} event */
function review(event) {
  const cards = [...document.querySelectorAll(".approval")].filter((card) => card instanceof HTMLElement);
  const place = cards.findIndex((card) => card.contains(document.activeElement));
  const pick = (/** @type {string} */ selector, number = 0) => {
    const control = cards[place]?.querySelectorAll(selector)[number];
    return control instanceof HTMLElement ? control : undefined;
  };
  if (event.key === "j" || event.key === "k") {
    const card = cards[Math.max(0, place + (event.key === "j" ? 1 : -1))];
    card?.focus({ preventScroll: true });
    card?.scrollIntoView({ block: "nearest" });
  } else if (event.key === "x") {
    pick("[type=checkbox]")?.click();
  } else if (event.key === "e") {
    const box = pick("textarea");
    box?.closest("details")?.setAttribute("open", "");
    box?.focus();
    event.preventDefault();
  } else if (/^[1-9]$/.test(event.key) && !event.repeat) {
    const choice = pick("[name=outcome]", Number(event.key) - 1);
    // While it is animated, it has only just appeared.
    if (choice?.getAnimations().length === 0) choice.click();
  }
}

document.addEventListener("keydown", (event) => {
  const target = event.target instanceof Element ? event.target : document.body;
  if (event.ctrlKey || event.metaKey || event.altKey || !document.querySelector("nav")) return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    const card = target.closest(".approval");
    if (event.key === "Escape" && card instanceof HTMLElement) card.focus();
  } else if (event.key !== "/") {
    review(event);
  } else {
    event.preventDefault();
    const search = document.getElementById("search");
    if (search) search.focus();
    else if (document.querySelector("nav [href='/items']")) location.assign("/items#search");
  }
});
document.addEventListener("input", () => (hasInput = true));
// A page that comes back from the browser's memory has forms that were sent already.
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.querySelector("#held a")?.addEventListener("click", (event) => {
  event.preventDefault();
  location.reload();
});

localise(document);
document.getElementById("zone")?.append(`Times in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`);
void keepFresh();
