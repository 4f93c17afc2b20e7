"use strict";
// Words and documents reach the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const noun = data.signed ? "Component" : "Topic";
const slider = byId("relevance");
const fold = (text) => text.normalize("NFKC").toLowerCase();
const folded = data.words.map(fold);
const MOST_FOUND = 6;
let current = Number(Object.keys(data.topics)[0]);
let found = [];

const colour = (topic) => data.palette[topic % data.palette.length];
const percent = (share) => `${Number((100 * share).toPrecision(share < 0.1 ? 2 : 3))}%`;
const amount = (value) => (data.signed ? value.toFixed(3) : percent(value));
const count = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function ofTopic(topic, tag, className, ...children) {
  const made = element(tag, className, ...children);
  made.style.setProperty("--colour", colour(topic));
  made.title = `${noun} ${topic}`;
  if (topic in data.topics) made.dataset.topic = topic;
  return made;
}

function withInterval(value, lower, upper) {
  return amount(value) + (lower === undefined ? "" : ` (${amount(lower)} to ${amount(upper)})`);
}

function showWords() {
  const topic = data.topics[current];
  const weight = slider ? Number(slider.value) : 1;
  const rows = topic.words.map((word, i) => {
    const value = topic.values[i];
    const overall = data.overall[word];
    const relevance = Math.abs(value) / overall ** (1 - weight);
    const ends = topic.ends.map((end) => end[i]).filter((end) => end !== null);
    return { word, value, overall, relevance, ends };
  });
  const shown = rows.sort((a, b) => b.relevance - a.relevance).slice(0, data.numWords);
  const most = Math.max(...shown.flatMap((row) => [Math.abs(row.value), ...row.ends]));
  const [zero, scale] = data.signed ? [50, 50 / most] : [0, 100 / most];
  const bar = (className, from, to) => {
    const made = element("i", className);
    made.style.left = `${zero + scale * Math.min(from, to)}%`;
    made.style.width = `${Math.min(100, scale * Math.abs(to - from))}%`;
    return made;
  };
  if (slider) byId("weight").value = weight.toFixed(2);
  byId("words").replaceChildren(
    ...shown.map(({ word, value, overall, ends }) => {
      const bars = element("span", "bars", bar("own", 0, value));
      if (!data.signed) bars.append(bar("overall", 0, overall));
      if (ends.length) bars.append(bar("interval", ...ends));
      const name = element("span", found.includes(word) ? "word found" : "word", data.words[word]);
      const row = element("div", "row", name, bars, element("span", "value", amount(value)));
      row.title = withInterval(value, ...ends);
      return row;
    }),
  );
}

function showPart(part) {
  if (typeof part === "string") return part;
  const [word, topic] = part;
  const marked = ofTopic(topic, "mark", topic === current ? "own" : "other", word);
  // Past the palette's end colours repeat, so they need the number too.
  if (data.numTopics > data.palette.length) marked.dataset.number = topic;
  return marked;
}

function showDocument({ id, share, length, text }) {
  const about = ` ${data.signed ? "score" : "share"} ${withInterval(...share)}, ${count(length)} tokens`;
  const quoted = element("p", "excerpt", ...text.map(showPart));
  quoted.dir = "auto";
  return element("article", "", element("p", "note", element("b", "", id), about), quoted);
}

function showTopic(topic) {
  current = topic;
  const { weight, stability, recurs, documents } = data.topics[topic];
  byId("detail").style.setProperty("--colour", colour(topic));
  byId("heading").replaceChildren(element("i", "swatch"), `${noun} ${topic}`);
  byId("about").textContent =
    `Share ${(100 * weight).toFixed(1)}%` +
    (stability === null ? "" : `, stability ${stability.toFixed(2)}`) +
    (recurs === false ? ": another run may not find it" : "");
  for (const one of document.querySelectorAll("#map g, #list button")) {
    one.setAttribute("aria-current", Number(one.dataset.topic) === topic);
  }
  const list = byId("list");
  const above = list.querySelector("[aria-current=true]").offsetTop - list.scrollTop;
  if (above < 30 || above > list.clientHeight - 30) list.scrollTop += above - list.clientHeight / 2;
  showWords();
  byId("documents")?.replaceChildren(...documents.map(showDocument));
}

function homes(word) {
  const flat = data.homes[word];
  return flat.flatMap((topic, i) => (i % 2 ? [] : [[topic, flat[i + 1]]]));
}

function search() {
  const query = fold(byId("search").value.trim());
  const closeness = (word) => (folded[word] === query) + folded[word].startsWith(query);
  found = [...folded.keys()]
    .filter((word) => query && folded[word].includes(query))
    .sort((a, b) => closeness(b) - closeness(a) || data.overall[b] - data.overall[a])
    .slice(0, MOST_FOUND);
  const rows = found.map((word) => {
    const chips = homes(word).map(([topic, share]) =>
      ofTopic(topic, "button", "chip", element("i", "swatch"), `${noun} ${topic}: ${share}%`),
    );
    return element("p", "", element("b", "", data.words[word]), ...chips);
  });
  if (query && !found.length) {
    const held = `${count(data.words.length)} of the fit's ${count(data.vocabularySize)} words`;
    rows.push(element("p", "note", `No word matches. This page holds ${held}.`));
  }
  byId("found").replaceChildren(...rows);
  const lit = found.length ? homes(found[0]).map(([topic]) => topic) : null;
  for (const circle of document.querySelectorAll("#map g")) {
    circle.classList.toggle("dim", lit !== null && !lit.includes(Number(circle.dataset.topic)));
  }
  showTopic(lit?.find((topic) => topic in data.topics) ?? current);
}

byId("topics").addEventListener("click", (event) => {
  const chosen = event.target.closest("[data-topic]");
  if (!chosen) return;
  showTopic(Number(chosen.dataset.topic));
  const { top } = byId("heading").getBoundingClientRect();
  if (top < 0 || top > innerHeight - 100) scrollBy(0, top - 10);
});
byId("search").addEventListener("input", search);
slider?.addEventListener("input", showWords);
showTopic(current);
