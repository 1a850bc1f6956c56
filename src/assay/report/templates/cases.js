// Case text only ever enters the page through append(), which treats strings as text.
const { cases, words } = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("filters");
const list = document.getElementById("cases");
const more = document.getElementById("more");
const PAGE = 25;
let matches = [];

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function passages(title, texts) {
  if (!texts.length) return null;
  return make("details", "", make("summary", "", `${title} (${texts.length})`), ...texts.map((text) => make("p", "text passage", text)));
}

function side(item, name) {
  if (!item[name]) return null;
  const results = item.metrics.filter((metric) => metric[name]);
  const marks = results.map((metric) => make("span", `mark ${metric[name].state}`, `${metric.name}: ${metric[name].mark}`));
  const findings = results.filter((metric) => metric[name].finding)
    .map((metric) => make("p", "finding", make("b", "", `${metric.name} `), metric[name].finding,
      ...metric[name].doubtful.map((claim) => make("span", "claim", `${words.doubtful} ${claim}`))));
  const answer = item[name].answer === null ? make("p", "muted", words.missing) : make("p", "text", item[name].answer);
  return make("div", "side", make("h4", "", words[name]), answer, make("p", "marks", ...marks), ...findings,
    passages(words.retrieved, item[name].retrieved));
}

function card(item) {
  return make("article", "case",
    make("h3", "", make("span", `mark ${item.status}`, words[item.status]), item.title === item.input ? "" : item.id,
      ...item.causes.map((cause) => make("span", "mark", words[cause])), make("small", "muted", item.slices.join(" · "))),
    item.input && make("p", "text question", item.input),
    make("div", "sides", side(item, "baseline"), side(item, "candidate")),
    item.explanation && make("p", "finding", make("b", "", `${words.explanation} `), item.explanation),
    passages(words.reference, item.reference ? [item.reference] : []),
    passages(words.contexts, item.contexts));
}

function showMore() {
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(card));
  more.hidden = list.children.length >= matches.length;
}

function filter() {
  const { status, metric, slice, cause, text } = Object.fromEntries(new FormData(form));
  const fits = (result) => (!metric || result.name === metric) && (!status || result.status === status);
  matches = cases.filter((item) =>
    (metric ? item.metrics.some(fits) : !status || item.status === status) &&
    (!slice || item.slices.includes(slice)) &&
    (!cause || item.causes.includes(cause)) &&
    (!text || [item.id, item.input, item.candidate.answer, item.baseline?.answer, ...item.metrics.map((result) => result.candidate.finding)]
      .join("\n").toLowerCase().includes(text.toLowerCase())));
  document.getElementById("count").value = `${matches.length} / ${cases.length}`;
  list.replaceChildren();
  showMore();
}

form.elements.slice.append(...[...new Set(cases.flatMap((item) => item.slices))].sort().map((name) => new Option(name, name)));
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
filter();
