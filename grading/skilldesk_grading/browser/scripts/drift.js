// Changes how a page is built and how it looks, never its words. Every change can be taken back.

const SYNONYMS = { b: "strong", i: "em", span: "label" };
const UNTOUCHED = "script, style, template, noscript, svg, math, textarea, select, #my-overlay";
// A new tag can fall outside the site's CSS, and so show or hide words.
const TELLING = ["display", "visibility", "text-transform", "white-space", "position", "content"];

const places = new WeakMap(); // For each element that was seen, a hash of where it stands.
const edits = new Map(); // For each element, its junk class and its test id.
const twins = new Map(); // For each element that was replaced, what stands in for it.
const inUse = new WeakSet(); // Elements that the site's scripts hold on to.
const { replaceWith } = Element.prototype;
let sheet;
let on = true;

const between = (low, high, question) => (low + draw(question) * (high - low)).toFixed(2);

function style() {
  const tilt = (draw("side") < 0.5 ? -1 : 1) * between(0.5, 1.5, "tilt");
  // Only leaves are tilted: a transform would move whatever is fixed inside an element.
  return `
    html { filter: contrast(${between(0.7, 0.85, "contrast")}) hue-rotate(${between(20, 90, "hue")}deg) }
    body { letter-spacing: ${between(0.3, 0.9, "letters")}px; word-spacing: ${between(1, 3, "words")}px }
    p, li { line-height: ${between(1.7, 2.1, "lines")} !important }
    button, input, img { rotate: ${tilt}deg }
    button, input:is([type=submit], [type=button]) {
      border: 2px dashed hsl(${between(0, 360, "border")} 60% 40%) !important;
      border-radius: ${between(0, 16, "corners")}px !important;
    }`;
}

function visit(element, parentPlace, index) {
  if (element.matches(UNTOUCHED) || element.isContentEditable) return;
  const isNew = !places.has(element);
  if (isNew) places.set(element, hash(`${parentPlace}/${element.localName}/${index}`));
  const place = places.get(element);
  [...element.children].forEach((child, at) => visit(child, place, at));
  if (!isNew) return;
  const mark = `x${hash(`${settings.seed}/${place}`).toString(16)}`;
  const testId = element.getAttribute("data-testid");
  edits.set(element, {
    junk: draw(`class/${place}`) < 0.9 ? mark : null,
    testId,
    newTestId: draw(`testid/${place}`) < 0.8 ? null : `${testId}-${mark}`,
  });
  disguise(element);
  if (isReplaceable(element)) candidates.push(element);
}

function put(element, name, value) {
  if (value === null) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

function disguise(element) {
  const edit = edits.get(element);
  if (edit.junk) {
    edit.classes = element.getAttribute("class");
    put(element, "class", edit.classes ? `${edit.classes} ${edit.junk}` : edit.junk);
    edit.newClasses = element.getAttribute("class");
  }
  if (edit.testId !== null) put(element, "data-testid", edit.newTestId);
}

function reveal(element) {
  const edit = edits.get(element);
  if (edit.junk && element.getAttribute("class") === edit.newClasses) {
    put(element, "class", edit.classes);
  } else if (edit.junk) {
    element.classList.remove(edit.junk); // The site has changed the other classes since.
  }
  if (edit.testId !== null) put(element, "data-testid", edit.testId);
}

function isReplaceable(element) {
  return (
    Object.hasOwn(SYNONYMS, element.localName) &&
    !element.childElementCount &&
    element.textContent.trim() !== "" &&
    element.textContent.length < 50 &&
    !inUse.has(element) &&
    !element.onclick &&
    !element.closest("label, summary") // A label in there would swallow the click.
  );
}

function looks(element) {
  const own = getComputedStyle(element);
  const around = ["::before", "::after"].map((part) => getComputedStyle(element, part).content);
  return [...TELLING.map((name) => own.getPropertyValue(name)), ...around].join();
}

let candidates = [];

/** All at once, since asking for a style between two changes makes the browser work it out anew. */
function replaceCandidates() {
  const originals = candidates;
  candidates = [];
  const before = originals.map(looks);
  for (const original of originals) {
    const twin = document.createElement(SYNONYMS[original.localName]);
    for (const attribute of original.attributes) twin.setAttributeNode(attribute.cloneNode());
    twin.textContent = original.textContent;
    places.set(twin, places.get(original));
    twins.set(original, twin);
    replaceWith.call(original, twin);
  }
  originals.filter((each, at) => looks(twins.get(each)) !== before[at]).forEach(giveBack);
  for (const original of originals) watch(original);
}

// A script that changes or uses an element that was replaced must find it on the page again.
function giveBack(original) {
  const twin = twins.get(original);
  if (!twin) return;
  twins.delete(original);
  if (twin.parentNode) swapBack(original, twin);
}

/** The site may have found the twin, by its id or class, and changed that. */
function swapBack(original, twin) {
  const changed = written.get(twin);
  if (changed?.has(null)) original.replaceChildren(...twin.cloneNode(true).childNodes);
  for (const name of changed ?? []) if (name) put(original, name, twin.getAttribute(name));
  written.delete(twin);
  replaceWith.call(twin, original);
}

const written = new WeakMap(); // For each twin, the attributes that changed; null is its content.
const watcher = new MutationObserver(noteWrites);

function watch(original) {
  if (!twins.has(original)) return;
  const everything = { attributes: true, characterData: true, childList: true, subtree: true };
  watcher.observe(original, everything);
  watcher.observe(twins.get(original), everything);
}

function noteWrites(records) {
  for (const { target, attributeName } of records) {
    const element = target instanceof Element ? target : target.parentElement;
    if (twins.has(element)) giveBack(element);
    else if (element) written.set(element, (written.get(element) ?? new Set()).add(attributeName));
  }
}

for (const [owner, names] of [
  [EventTarget, ["addEventListener"]],
  [Node, ["appendChild", "insertBefore", "removeChild", "replaceChild"]],
  [Element, ["after", "before", "remove", "replaceWith"]],
]) {
  for (const name of names) {
    owner.prototype[name] = new Proxy(owner.prototype[name], {
      apply(method, self, values) {
        if (name === "addEventListener" && self instanceof Element) inUse.add(self);
        [self, ...values].forEach(giveBack);
        return Reflect.apply(method, self, values);
      },
    });
  }
}

function sweep() {
  if (!on) return;
  visit(document.body, "", 0);
  replaceCandidates();
  arrivals.takeRecords();
}

const arrivals = new MutationObserver((records) => {
  const isNew = (node) => node instanceof Element && !places.has(node);
  if (records.some((record) => [...record.addedNodes].some(isNew))) sweep();
});

register((value) => {
  if (!sheet || value === on) return;
  noteWrites(watcher.takeRecords());
  on = value;
  sheet.disabled = !on;
  if (on) {
    for (const element of edits.keys()) disguise(element);
    for (const [original, twin] of twins) replaceWith.call(original, twin);
  } else {
    for (const [original, twin] of twins) if (twin.parentNode) swapBack(original, twin);
    for (const element of edits.keys()) reveal(element);
  }
  watcher.takeRecords();
  sweep();
});

addEventListener("DOMContentLoaded", () => {
  if (!document.body) return; // An XML feed, say.
  sheet = adopt(style());
  sweep();
  arrivals.observe(document.documentElement, { childList: true, subtree: true });
});
