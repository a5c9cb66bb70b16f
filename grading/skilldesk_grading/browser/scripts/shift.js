// What both shifts start with. shifts.py wraps it, and one of them, in a function of `settings`.

// Editors keep the user's text in frames without an address, and would save a shift with it.
if (!location.protocol.startsWith("http")) return;

/** A 32-bit hash: FNV-1a, then mixed so that similar texts give unrelated numbers. */
function hash(text) {
  let h = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) h = Math.imul(h ^ text.charCodeAt(i), 0x01000193);
  h = Math.imul(h ^ (h >>> 16), 0x85ebca6b);
  h = Math.imul(h ^ (h >>> 13), 0xc2b2ae35);
  return (h ^ (h >>> 16)) >>> 0;
}

/** From 0 up to 1. It depends on what is asked, not on when, so timing cannot change it. */
const draw = (question) => hash(`${settings.seed}/${question}`) / 2 ** 32;

/** A sheet that is adopted is not in the page's HTML, and no content security policy bars it. */
function adopt(css) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  return sheet;
}

/** `turn(false)` must take the shift off the page, and `turn(true)` put it back. */
function register(turn) {
  (window[Symbol.for("skilldesk.shifts")] ??= []).push(turn);
}
