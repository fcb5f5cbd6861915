// Every page works without this. It shows times in the browser's zone, keeps live pages up to
// date, and lets "/" reach the search.

const REFRESH_MS = 3000;
const MOVING_REFRESH_MS = 1000;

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

/**
 * Changes only what differs, so that focus, selection and open details stay.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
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

/** @param {Element} live */
async function refresh(live) {
  const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(30_000) });
  // The session has ended, or the item is gone.
  if (response.redirected || response.status === 404) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main > div");
  if (!fresh) return;
  localise(fresh);
  patch(live, fresh);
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

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey || !document.querySelector("nav")) return;
  event.preventDefault();
  if (location.pathname === "/items") document.getElementById("search")?.focus();
  else location.assign("/items#search");
});

localise(document);
document.getElementById("zone")?.append(`Times in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`);
void keepFresh();
