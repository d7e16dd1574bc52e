"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const buttons = [...byId("list").children];
const circles = [...byId("map").children];
const slider = byId("relevance");
const state = { topic: 0, word: -1 };

const fold = (word) => word.normalize("NFKC").toLowerCase();
const foldedWords = data.words.map(fold);
const percent = (share) => `${(100 * share).toFixed(share < 0.001 ? 3 : share < 0.1 ? 2 : 1)}%`;

// Strings among the children become text nodes: nothing from the data is ever parsed as HTML.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

// `part` and `whole` are fractions of the bar's full width.
function bar(tag, name, amount, part, whole = part) {
  const style = `--part: ${100 * part}%; --whole: ${100 * Math.max(part, whole)}%`;
  return html(tag, { class: "bar" },
    html("span", { class: "name", style, title: name }, name),
    html("span", { class: "amount" }, amount));
}

function wordBar(word, amount, part, whole) {
  const node = bar("button", data.words[word], amount, part, whole);
  node.classList.toggle("match", word === state.word);
  node.addEventListener("click", () => searchFor(word));
  return node;
}

function relevantWords(weights) {
  const size = data.sizes[state.topic];
  const words = data.rankings[state.topic][Math.round(slider.value / slider.step)];
  const largest = (key) => Math.max(...words.map((word) => weights.get(word)[key]));
  // One word that is common everywhere must not squeeze the topic's own bars.
  const widest = Math.min(largest("overall"), 1.5 * size * largest("weight"));
  byId("relevance-value").textContent = `λ = ${Number(slider.value).toFixed(1)}`;
  return words.map((word) => {
    const { weight, overall } = weights.get(word);
    return wordBar(word, percent(weight), (size * weight) / widest, overall / widest);
  });
}

function poles(weights) {
  const widest = Math.max(...[...weights.values()].map(({ weight }) => Math.abs(weight)));
  return data.rankings[state.topic].flatMap((words, pole) => {
    const sign = pole ? -1 : 1;
    const bars = words.filter((word) => sign * weights.get(word).weight >= 0.0005).map((word) => {
      const { weight } = weights.get(word);
      const node = wordBar(word, weight.toFixed(3).replace("-", "−"), Math.abs(weight) / widest);
      node.classList.toggle("negative", sign < 0);
      return node;
    });
    return bars.length ? [html("h4", {}, pole ? "Negative pole" : "Positive pole"), ...bars] : [];
  });
}

function showWords() {
  const weights = new Map(data.weights[state.topic].map(([word, weight, overall]) => [word, { weight, overall }]));
  byId("words").replaceChildren(...(data.signed ? poles(weights) : relevantWords(weights)));
}

function documentEntry({ row, share, excerpt = [] }) {
  const amount = data.signed ? `coordinate ${share}` : `${Math.round(100 * share)}% in this topic`;
  return html("div", { class: "document" },
    html("p", { class: excerpt.length ? "note" : "" }, `Row ${row} · ${amount}`),
    html("p", { dir: "auto" }, ...excerpt.map((piece, i) => (i % 2 ? html("mark", {}, piece) : piece))));
}

function authorBars(authors) {
  return authors.map(([name, share]) => bar("div", name, percent(share), share / authors[0][1]));
}

function labelRows({ values }, rows) {
  const highest = Math.max(...rows.map((row) => row.high));
  const x = (share) => `${(100 * share) / highest}%`;
  const nodes = rows.map(({ position, share, low, high, identified }) =>
    html("div", { class: "label-row", title: `${values[position]}: ${percent(low)} to ${percent(high)}` },
      html("span", { class: "name" }, values[position]),
      svg("svg", {},
        svg("line", { class: "rule", x1: 0, x2: "100%", y1: 10, y2: 10 }),
        svg("line", { class: "interval", x1: x(low), x2: x(high), y1: 10, y2: 10 }),
        svg("circle", { class: identified ? "estimate" : "estimate unidentified", cx: x(share), cy: 10, r: 3 })),
      html("span", { class: "amount" }, percent(share))));
  if (rows.length < values.length) {
    nodes.push(html("p", { class: "note" }, `The highest ${rows.length} of ${values.length} labels.`));
  }
  return nodes;
}

function roundTicks(low, high, count) {
  const rough = (high - low) / count || 1;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((multiple) => multiple * unit >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 },
    (_, i) => Number(((first + i) * step).toPrecision(12)));
}

function curve({ kind, values }, rows) {
  const [left, right, top, bottom] = [44, 430, 8, 112];
  const [first, last] = [values[0], values.at(-1)];
  const highest = Math.max(...rows.map((row) => row.high));
  const x = (value) => left + ((right - left) * (value - first)) / (last - first || 1);
  const y = (share) => bottom - ((bottom - top) * share) / highest;
  const points = (part) => rows.map((row) => `${x(values[row.position])},${y(row[part])}`);
  const ticks = kind === "date"
    ? [0, 1, 2, 3].map((i) => first + (i * (last - first)) / 3).map((time) => [time, new Date(time).toISOString().slice(0, 10)])
    : roundTicks(first, last, 6).map((value) => [value, String(value)]);
  const identified = rows.every((row) => row.identified);
  return [svg("svg", { class: "curve", viewBox: "0 0 464 132" },
    ...roundTicks(0, highest, 4).flatMap((share) => [
      svg("line", { class: "rule", x1: left, x2: right, y1: y(share), y2: y(share) }),
      svg("text", { x: left - 6, y: y(share) + 4, "text-anchor": "end" }, `${Number((100 * share).toPrecision(6))}%`),
    ]),
    ...ticks.map(([value, label]) => svg("text", { x: x(value), y: bottom + 16, "text-anchor": "middle" }, label)),
    svg("polygon", { class: "band", points: [...points("low"), ...points("high").reverse()].join(" ") }),
    svg("polyline", { class: identified ? "estimate" : "estimate unidentified", points: points("share").join(" ") }))];
}

function effectChart(effect) {
  const rows = effect.topics[state.topic].map(
    ([position, share, low, high, identified]) => ({ position, share, low, high, identified }));
  const nodes = [html("h4", {}, effect.column), ...(effect.kind === "label" ? labelRows : curve)(effect, rows)];
  if (!rows.every((row) => row.identified)) {
    nodes.push(html("p", { class: "flag" }, "Hollow or dashed: the data cannot tell this effect from those of other columns."));
  }
  return nodes;
}

function showTopic(topic) {
  state.topic = topic;
  for (const nodes of [buttons, circles]) {
    nodes.forEach((node, k) => node.classList.toggle("selected", k === topic));
  }
  buttons.forEach((button, k) => button.setAttribute("aria-pressed", k === topic));
  const size = `${(100 * data.sizes[topic]).toFixed(1)}% of the ${data.signed ? "variance" : "tokens"}`;
  const name = data.names[topic] ? `: ${data.names[topic]}` : "";
  byId("heading").replaceChildren(`Topic ${topic}${name} `, html("small", {}, size));
  showWords();
  byId("documents").replaceChildren(...data.documents[topic].map(documentEntry));
  byId("authors")?.replaceChildren(...authorBars(data.authors[topic]));
  byId("effects")?.replaceChildren(...data.effects.flatMap(effectChart));
}

// The word as typed, then those that begin with it or hold it; frequent words come first.
function matchingWords(typed) {
  const query = fold(typed);
  const tests = [
    (word) => data.words[word] === typed,
    (word) => foldedWords[word] === query,
    (word) => foldedWords[word].startsWith(query),
    (word) => foldedWords[word].includes(query),
  ];
  const words = [...data.words.keys()];
  return [...new Set(tests.flatMap((test) => words.filter(test).slice(0, 7)))].slice(0, 7);
}

function searchSummary(typed, [word, ...others]) {
  if (word === undefined) {
    const among = data.complete ? "" : ` among the ${data.words.length.toLocaleString("en")} most used`;
    return [`No word${among} matches “${typed}”.`];
  }
  const links = others.map((other) => {
    const link = html("button", {}, data.words[other]);
    link.addEventListener("click", () => searchFor(other));
    return link;
  });
  return [
    html("p", {}, "Topics by their part in the use of ", html("b", {}, data.words[word])),
    html("p", { class: "note" }, ...(links.length ? ["Also: ", ...links] : [])),
  ];
}

const sizeLabels = buttons.map((button) => button.lastChild.textContent);

function search() {
  const typed = byId("search").value.trim();
  const matches = typed ? matchingWords(typed) : [];
  state.word = matches[0] ?? -1;
  const pairs = data.topicsOfWord[state.word] ?? [];
  const use = new Map(pairs.flatMap((topic, i) => (i % 2 ? [] : [[topic, pairs[i + 1]]])));
  byId("found").replaceChildren(...(typed ? searchSummary(typed, matches) : []));
  byId("map").classList.toggle("searching", typed !== "");
  circles.forEach((circle, topic) => {
    circle.classList.toggle("match", use.has(topic));
    circle.style.setProperty("--use", (use.get(topic) ?? 0) / 100);
    buttons[topic].lastChild.textContent = use.has(topic) ? `${use.get(topic)}%` : sizeLabels[topic];
  });
  byId("list").replaceChildren(...(typed ? [...use.keys()].map((topic) => buttons[topic]) : buttons));
  showWords();
}

function searchFor(word) {
  byId("search").value = data.words[word];
  search();
}

buttons.forEach((button, topic) => button.addEventListener("click", () => showTopic(topic)));
circles.forEach((circle, topic) => circle.addEventListener("click", () => {
  showTopic(topic);
  buttons[topic].scrollIntoView({ block: "nearest" });
}));
slider?.addEventListener("input", showWords);
byId("search").addEventListener("input", () => {
  search();
  const [mainTopic] = data.topicsOfWord[state.word] ?? [];
  if (mainTopic !== undefined) showTopic(mainTopic);
  buttons[state.topic].scrollIntoView({ block: "nearest" });
});
showTopic(0);
