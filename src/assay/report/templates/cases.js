// The case view. Case text only ever enters the page through append(), which treats strings as text.
(() => {
  const byId = (id) => document.getElementById(id);
  const { cases, total, faults, counts, statuses, causes, words } = JSON.parse(byId("case-data").textContent);
  const form = byId("filters");
  const list = byId("case-list");
  const PAGE = 25;
  const LONG_TEXT = 600;
  const MOST_DIFF_CELLS = 4e6;
  const GOOD_OVERALL = ["passed", "scored", "tied"];
  let matches = [];
  let wanted = { ids: [], text: "" };

  function make(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...children.flat(2).filter(Boolean));
    return element;
  }

  function link(className, text, filters) {
    return Object.assign(make("a", className, text), { href: `#${new URLSearchParams(filters)}` });
  }

  // Chinese and Japanese have no spaces, so each of their characters counts as a word.
  const split = (text) => text.match(/[\u3040-\u9fff]|(?:(?![\u3040-\u9fff])[\p{L}\p{N}])+|\s+|[^]/gu) ?? [];

  // Finds a longest common subsequence of words, and returns the positions that it keeps on each side.
  function common(one, two) {
    const kept = [new Set(), new Set()];
    const keep = (i, j) => [i, j].forEach((at, side) => kept[side].add(at));
    let start = 0, rows = one.length, columns = two.length;
    for (; start < Math.min(rows, columns) && one[start] === two[start]; start++) keep(start, start);
    while (Math.min(rows, columns) > start && one[rows - 1] === two[columns - 1]) keep(--rows, --columns);
    if ((rows - start) * (columns - start) > MOST_DIFF_CELLS) return kept;
    const table = Array.from({ length: rows - start + 1 }, () => new Uint16Array(columns - start + 1));
    const at = (i, j) => table[i - start][j - start];
    for (let i = rows - 1; i >= start; i--) {
      for (let j = columns - 1; j >= start; j--) {
        table[i - start][j - start] = one[i] === two[j] ? at(i + 1, j + 1) + 1 : Math.max(at(i + 1, j), at(i, j + 1));
      }
    }
    for (let i = start, j = start; i < rows && j < columns; ) {
      if (one[i] === two[j]) keep(i++, j++);
      else if (at(i + 1, j) >= at(i, j + 1)) i++;
      else j++;
    }
    return kept;
  }

  // Returns both texts as lists of nodes, with what was removed and what was added marked.
  function marked(before, after) {
    if (!before || !after) return [[before], [after]];
    const sides = [split(before), split(after)];
    return common(...sides).map((kept, side) => {
      const runs = [];
      sides[side].forEach((word, at) => {
        // A space between two changed words belongs to the change.
        const changed = !kept.has(at) || (!word.trim() && at > 0 && !kept.has(at - 1) && !kept.has(at + 1));
        if (runs.at(-1)?.changed === changed) runs.at(-1).text += word;
        else runs.push({ changed, text: word });
      });
      return runs.map((run) => (run.changed ? make(side ? "ins" : "del", "", run.text) : run.text));
    });
  }

  const holdsSearch = (element) => wanted.text && element.textContent.toLowerCase().includes(wanted.text);
  const opensWhole = (element) => wanted.ids.length === 1 || holdsSearch(element);

  function text(className, ...children) {
    const element = make("p", `text ${className}`, ...children);
    const long = element.textContent.length > LONG_TEXT || element.textContent.split("\n").length > 9;
    if (!long || opensWhole(element)) return element;
    const button = make("button", "expand", words.expand);
    element.classList.add("clamped");
    button.addEventListener("click", () => {
      element.classList.remove("clamped");
      button.remove();
    });
    return make("div", "", element, button);
  }

  function fold(title, children, open) {
    if (!children?.length) return null;
    const element = make("details", "", make("summary", "", `${title} (${children.length})`), children);
    element.open = Boolean(open || opensWhole(element));
    return element;
  }

  function passage(item) {
    const about = [item.id, item.about, item.relevant && words.relevant].filter(Boolean).join(" · ");
    return text(`passage ${item.relevant ? "relevant" : ""}`, make("small", "", about), item.text);
  }

  function calls(title, items, expected) {
    if (!items) return null;
    const unmet = [...(expected ?? [])];
    const rows = items.map((item, at) => {
      // An expected call without arguments accepts any, and each accounts for only one call.
      const met = unmet.findIndex((other) => `${item.call} `.startsWith(`${other.call} `));
      if (met >= 0) unmet.splice(met, 1);
      const differences = unmet.includes(expected?.[at]) ? marked(expected[at].call, item.call)[1] : make("ins", "", item.call);
      const call = !expected || met >= 0 ? item.call : differences;
      return text("call", call, item.result && make("span", "muted", `→ ${item.result}`));
    });
    return [title && make("h4", "", title), ...(rows.length ? rows : [make("p", "muted", words.noCalls)])];
  }

  const turns = (did, open) => fold(words.turns, did.turns.map(([who, said]) => text("passage", make("small", "", who), said)), open);

  function results(item, name) {
    const found = item.metrics.filter((metric) => metric[name]);
    const marks = found.map((metric) => make("span", `mark ${metric[name].state}`, `${metric.name}: ${metric[name].mark}`));
    const findings = found.filter((metric) => metric[name].finding).map((metric) => {
      const { finding, doubtful, overruled } = metric[name];
      const notes = [...doubtful.map((claim) => `${words.doubtful} ${claim}`), overruled && `${words.overruled} ${overruled}`];
      return text("finding", make("b", "", `${metric.name} `), finding, notes.filter(Boolean).map((note) => make("span", "claim", note)));
    });
    return [make("p", "marks", marks), ...findings];
  }

  function side(item, name, answer, sharedTurns) {
    const did = item[name];
    if (!did) return null;
    const silent = did.answer === null && !did.calls && !did.retrieved && !did.extra && !did.error;
    return make("div", `side ${name}`, make("h4", "", words[name]),
      !sharedTurns && turns(did),
      did.answer && text("answer", answer),
      (silent || did.answer === "") && make("p", "muted", silent ? words.missing : words.empty),
      did.error && text("finding", make("b", "", `${words.error} `), did.error),
      calls(words.calls, did.calls, item.expected_calls),
      results(item, name),
      fold(words.retrieved, did.retrieved?.map(passage), item.causes.includes("retrieval") && did.retrieved?.length <= 3),
      did.extra && fold(words.extra, [text("call", did.extra)]));
  }

  function card(item) {
    const [before, after] = marked(item.baseline?.answer, item.candidate.answer);
    const sharedTurns = !item.baseline || JSON.stringify(item.baseline.turns) === JSON.stringify(item.candidate.turns);
    const names = (status) => item.metrics.filter((metric) => metric.statuses[0] === status).map((metric) => metric.name);
    const told = Object.keys(statuses).filter((status) => status === item.status || (!GOOD_OVERALL.includes(status) && names(status).length));
    const expected = item.expected.map(([name, value]) => [make("dt", "", name), make("dd", "text", value)]);
    if (item.expected_calls) expected.push([make("dt", "", words.expectedCalls), make("dd", "", calls("", item.expected_calls))]);
    if (item.explanation) expected.push([make("dt", "", words.explanation), make("dd", "text", item.explanation)]);
    return make("article", "case",
      make("h3", "", link("", item.title === item.input ? "#" : item.id, { case: item.id }),
        told.map((status) => make("span", `mark ${status}`, [statuses[status], status !== "passed" && names(status).join(", ")].filter(Boolean).join(": "))),
        item.causes.map((cause) => link("mark", causes[cause], { cause })),
        make("small", "muted", item.slices.map((slice) => link("", slice, { slice })))),
      sharedTurns && turns(item.candidate, item.candidate.turns.length <= 4),
      item.input && text("question", item.input),
      make("div", "sides", side(item, "baseline", before, sharedTurns), side(item, "candidate", after, sharedTurns)),
      expected.length > 0 && make("dl", "", expected),
      fold(words.contexts, item.contexts.map(passage)),
      item.cut && make("p", "notice", words.cut));
  }

  // Collects every text that a card shows, and none of the codes that only the script reads.
  function shownText(value) {
    if (typeof value === "string") return value;
    const shown = Object.entries(value ?? {}).filter(([key]) => !["status", "statuses", "state"].includes(key));
    return shown.map(([, inner]) => shownText(inner)).join("\n");
  }

  function showMore() {
    list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(card));
    byId("more").hidden = list.children.length >= matches.length;
  }

  function show(filters) {
    const { fault, status, metric, slice, cause, text = "" } = Object.fromEntries(filters);
    wanted = { ids: filters.getAll("case"), text: text.trim().toLowerCase() };
    const own = (item) => item.metrics.find((one) => one.name === metric);
    const fits = (item) => {
      if (metric) return own(item) && (!status || own(item).statuses.includes(status));
      // A case has passed only if all of its metrics have. Any other status needs only one.
      return !status || item.status === status || (status !== "passed" && item.metrics.some((one) => one.statuses.includes(status)));
    };
    matches = (fault ? (faults[fault - 1]?.cases ?? []).map((place) => cases[place]) : cases).filter((item) =>
      fits(item) && (!slice || item.slices.includes(slice)) && (!cause || item.causes.includes(cause)) &&
      (!wanted.ids.length || wanted.ids.includes(item.id)) &&
      (!wanted.text || (item.searched ??= shownText(item).toLowerCase()).includes(wanted.text)));
    if (metric) {
      const rank = (item) => Object.keys(statuses).indexOf(own(item).statuses[0]);
      matches.sort((one, two) => rank(one) - rank(two) || own(two).harm - own(one).harm);
    }
    const inRun = filters.size === 1 && fault ? faults[fault - 1]?.count : filters.size === 2 && counts[metric]?.[status];
    byId("count").value = inRun > matches.length ? `${matches.length} ${words.kept} ${inRun}` : `${matches.length} / ${total}`;
    byId("clear").hidden = !filters.size;
    byId("none").hidden = matches.length > 0;
    list.replaceChildren();
    showMore();
  }

  function followAddress() {
    const known = ["case", ...[...form.elements].map((field) => field.name)];
    const filters = new URLSearchParams([...new URLSearchParams(location.hash.slice(1))].filter(([name, value]) => value && known.includes(name)));
    for (const field of form.querySelectorAll("select, input")) field.value = filters.get(field.name) ?? "";
    show(filters);
    if (filters.size || location.hash === "#cases") byId("case-view").scrollIntoView();
  }

  const choices = {
    fault: faults.map((fault, at) => [at + 1, fault.headline]).filter((_, at) => faults[at].count),
    status: Object.entries(statuses).filter(([status]) => cases.some((item) => item.status === status) || Object.values(counts).some((of) => of[status])),
    metric: Object.keys(counts).map((name) => [name, name]),
    slice: [...new Set(cases.flatMap((item) => item.slices))].sort().map((name) => [name, name]),
    cause: Object.entries(causes),
  };
  for (const [name, options] of Object.entries(choices)) {
    form.elements[name].append(...options.map(([value, label]) => new Option(label, value)));
    form.elements[name].hidden = !options.length;
  }
  for (const example of document.querySelectorAll(".example")) {
    const sides = ["old", "new"].map((name) => example.querySelector(`[data-side=${name}]`));
    if (sides.every(Boolean)) marked(...sides.map((one) => one.textContent)).forEach((nodes, at) => sides[at].replaceChildren(...nodes));
  }
  form.addEventListener("input", () => {
    const filters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    show(filters);
    history.replaceState(null, "", filters.size ? `#${filters}` : "#cases");
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", showMore);
  addEventListener("hashchange", followAddress);
  // A link to the address that is already open changes nothing, but should still lead to its cases.
  document.addEventListener("click", (event) => event.target.closest("a")?.getAttribute("href") === location.hash && followAddress());
  followAddress();
})();
