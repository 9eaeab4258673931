// Keeps the page current: when the hub says that the board changed, the page is fetched again.

import { morph } from "./morph.js";

// The hub sends a sign of life every five seconds.
const SILENCE = 15_000;
const RETRY = 1_000;
const UNSEEN_PACE = 30_000;

const app = document.getElementById("app");
const notice = document.getElementById("offline");

let source, watchdog, timer;
let latest = 0;
let isFetching = false;
let isStale = false;
let notBefore = 0;

function showTrouble(words) {
  notice.hidden = !words;
  notice.querySelector("span").textContent = words;
  document.body.classList.toggle("offline", Boolean(words));
}

/** Fetches the page and patches it in. Of two fetches that overlap, the later one wins. */
export async function refresh() {
  const mine = ++latest;
  const began = performance.now();
  isFetching = true;
  isStale = false;
  clearTimeout(timer);
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== latest) return;
    const fresh = page.getElementById("app");
    const version = page.documentElement.dataset.version;
    if (version && !fresh && response.status < 429) return location.reload();
    if (!fresh) throw new Error(`the hub answered ${response.status}`);
    if (version !== document.documentElement.dataset.version && !hasDraft()) location.reload();
    document.dispatchEvent(new CustomEvent("refreshing", { detail: fresh }));
    morph(app, fresh);
    document.title = page.title;
    document.dispatchEvent(new Event("refreshed"));
    if (source?.readyState === EventSource.OPEN) showTrouble("");
  } catch {
    if (mine === latest) lost();
  } finally {
    if (mine === latest) {
      isFetching = false;
      // A slow hub is asked less often.
      const now = performance.now();
      notBefore = now + Math.max(Number(app.dataset.pace), 2 * (now - began));
      if (isStale) refreshSoon();
    }
  }
}

const hasDraft = () => [...app.querySelectorAll("textarea")].some((box) => box.value);

function refreshSoon() {
  isStale = true;
  if (isFetching) return;
  clearTimeout(timer);
  timer = setTimeout(refresh, notBefore - performance.now());
}

/** Shows another address of the same page. */
export function swap(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  return refresh();
}

function disconnect() {
  source?.close();
  clearTimeout(watchdog);
  clearTimeout(timer);
}

function lost() {
  disconnect();
  showTrouble("The connection to the hub is lost. This page will catch up when it is back.");
  watchdog = setTimeout(reconnect, RETRY);
}

// A stream does not say why it failed, so the page is fetched too: the session may have ended.
function reconnect() {
  connect();
  refresh();
}

function connect() {
  disconnect();
  // A browser opens only six connections to a host, so a tab that is not seen keeps none. It
  // still looks now and then, since its title counts the open questions.
  if (document.hidden) {
    watchdog = setTimeout(reconnect, UNSEEN_PACE);
    return;
  }
  source = new EventSource("console/live");
  watchdog = setTimeout(lost, SILENCE);
  source.onerror = lost;
  source.onmessage = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(lost, SILENCE);
    refreshSoon();
  };
}

export function stayLive() {
  if (!app) return;
  notBefore = performance.now() + Number(app.dataset.pace);
  connect();
  document.addEventListener("visibilitychange", connect);
  // Leaving cuts the stream, which is no trouble worth showing.
  addEventListener("beforeunload", () => {
    disconnect();
    watchdog = setTimeout(connect, 3 * RETRY);
  });
  addEventListener("popstate", async () => {
    await refresh();
    document.querySelector("[data-filter]")?.reset();
  });
}
