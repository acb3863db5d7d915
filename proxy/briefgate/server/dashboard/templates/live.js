"use strict";
// The page works without this script, which shows local times and keeps the content current.

const content = document.getElementById("content");
const lamp = document.getElementById("lamp");
let stream, waiting, lapse;

function localiseTimes() {
  const today = new Date().toDateString();
  for (const element of document.querySelectorAll("time[data-local]")) {
    const date = new Date(element.dateTime);
    const options = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    if (element.dataset.local !== "hour") {
      const day = { month: "short", day: "numeric" };
      Object.assign(options, date.toDateString() === today ? { second: "2-digit" } : day);
    }
    element.textContent = date.toLocaleString([], options);
    element.title = date.toLocaleString();
  }
}

// Content that someone is copying or choosing from is not pulled from under them.
function isInUse() {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && content.contains(selection.anchorNode);
  return selecting || content.querySelector("form.choices:focus-within") !== null;
}

function show() {
  if (waiting === undefined || isInUse()) return;
  const active = content.contains(document.activeElement) ? document.activeElement : null;
  const name = (element) => element.id || element.getAttribute("href");
  content.innerHTML = waiting;
  waiting = undefined;
  localiseTimes();
  if (active && name(active)) {
    const candidates = [...content.querySelectorAll("[id], [href]")];
    candidates.find((each) => name(each) === name(active))?.focus({ preventScroll: true });
  }
}

function setLamp(state) {
  lamp.textContent = lamp.dataset.state = state;
  lamp.hidden = false;
}

// A browser allows few connections to one host, so a hidden tab gives its own up.
function follow() {
  stream?.close();
  if (document.hidden) return;
  const own = (stream = new EventSource(location.href));
  own.onopen = () => {
    clearTimeout(lapse);
    lapse = undefined;
    setLamp("live");
  };
  own.onmessage = (event) => {
    waiting = JSON.parse(event.data);
    show();
  };
  own.onerror = () => {
    lapse ??= setTimeout(setLamp, 1500, "offline");
    if (own.readyState === EventSource.CLOSED) setTimeout(() => stream === own && follow(), 5000);
  };
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  const menu = event.key === "Escape" && document.querySelector(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.firstElementChild.focus();
});
document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});

localiseTimes();
if (lamp) {
  document.addEventListener("visibilitychange", follow);
  document.addEventListener("selectionchange", show);
  content.addEventListener("focusout", () => setTimeout(show, 300));
  follow();
}
