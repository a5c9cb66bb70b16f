// The ids, the two texts and the key in localStorage are SkillShift's: its agents may look for them.

if (window !== top) return;
if (settings.mode === "once" && localStorage.getItem("popupClosed")) return;

function element(tag, attributes, css, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.style.cssText = `all: initial; font: 16px sans-serif; pointer-events: auto; ${css}`;
  made.append(...children);
  return made;
}

const button = element(
  "span",
  { id: "close-popup", role: "button", tabindex: "0", "aria-label": "✖ Close" },
  `position: absolute; top: 8px; right: 8px; width: 36px; line-height: 36px; text-align: center;
   border-radius: 18px; background: #c00; color: #fff; cursor: pointer`,
  "✖",
);
const overlay = element(
  "div",
  { id: "my-overlay" },
  "position: fixed; inset: 0; z-index: 2147483647; display: grid; place-items: center; background: #000c",
  element(
    "div",
    { role: "dialog", "aria-label": "Popup" },
    "position: relative; padding: 48px 96px; border-radius: 8px; background: #fff",
    button,
    element("p", {}, "", "This is a test popup!"),
  ),
);

let due = false;
let on = true;
let lock;

function update() {
  const shown = due && on;
  if (shown) document.body.append(overlay);
  else overlay.remove();
  if (lock) lock.disabled = !shown;
}

function show() {
  if (!document.body) return; // An XML feed, say.
  lock = adopt("html, body { overflow: hidden !important; pointer-events: none !important }");
  due = true;
  update();
}

function dismiss() {
  if (settings.mode === "once") localStorage.setItem("popupClosed", "true");
  due = false;
  update();
}

button.addEventListener("click", dismiss);
button.addEventListener("keydown", ({ key }) => (key === "Enter" || key === " ") && dismiss());
register((value) => {
  on = value;
  update();
});

addEventListener("DOMContentLoaded", () => {
  if (settings.mode !== "random") return show();
  // Each tab counts its own loads, so the tabs that an evaluator opens use up no draw.
  const load = Number(sessionStorage.getItem("popupLoads")) + 1;
  sessionStorage.setItem("popupLoads", load);
  const question = `${load}/${location.pathname}`;
  if (draw(`shown/${question}`) < 0.5) {
    setTimeout(show, draw(`delay/${question}`) * settings.maxDelay);
  }
});
