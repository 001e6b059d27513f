// The page's state, and the controls that change it.

const MATCHES_VISITED = 200;
const GRAPH_SHARE = 0.5; // Of the window's height, at most, until the user drags its corner.
const VALUE_TITLES = {
  inuse_space: "Bytes in use",
  inuse_objects: "Objects in use",
  alloc_space: "Bytes allocated",
  alloc_objects: "Objects allocated",
};

const profile = new Profile(JSON.parse(byId("description").textContent), JSON.parse(byId("rows").textContent));
const { difference, functions, frames, columns } = profile;
const state = { column: profile.shownColumn, thread: -1, inverted: false, focus: -1 };
const everything = { rows: profile.rowsOf(-1) };
let rows, totals, tallies, search = null, pointedFunction = -1;

const flame = new Flame({ nameOf, noteOf, colorOf: nodeColor, onPoint: describeNode, onZoom: showZoom });
const table = new FunctionTable({ onPick: focusOn, onPoint: pointAtFunction });

// What a node looks like

function nameOf(node) {
  if (node.parent) return frames[node.frame].name;
  if (state.focus < 0) return "all";
  return `${state.inverted ? "callers" : "callees"} of ${functions[state.focus].name}`;
}

function changeBetween(before, after) {
  return difference.byShare ? percentOf(after, totals[1]) - percentOf(before, totals[0]) : after - before;
}

function changeText(change) {
  const size = difference.byShare ? `${Math.abs(change).toFixed(2)} pt` : amountText(Math.abs(change), columns[1].unit);
  return (change > 0 ? "+" : change < 0 ? "−" : "") + size;
}

const sidesOf = node => node.sides ??= [0, 1].map(column => profile.sum(node.rows, column));
const totalChanged = frame => frame.verdict === "grew" || frame.verdict === "shrank";

/** Whether a node changed beyond sampling noise, as compare_cells in compare.c has it. */
function isReal(node) {
  const variancesOf = from => from.variances ??= [0, 1].map(column => profile.sum(from.rows, column, profile.variances));
  const sides = sidesOf(node), own = variancesOf(node), all = variancesOf(everything);
  let variance = own[0] + own[1];
  if (difference.byShare) {
    const share = sides.map((amount, side) => amount / totals[side] || 0);
    const [a, b] = all.map((sum, side) => sum / totals[side] ** 2 || 0);
    const spread = side => ((1 - share[side]) ** 2 * own[side] + share[side] ** 2 * (all[side] - own[side])) / totals[side] ** 2 || 0;
    const common = (share[0] * b + share[1] * a) / (a + b) || 0;
    variance = 100 ** 2 * Math.max(common * (1 - common) * (a + b), spread(0) + spread(1));
  }
  return Math.abs(changeBetween(...sides)) > difference.threshold * Math.sqrt(variance);
}

function noteOf(node) {
  return difference ? changeText(changeBetween(...sidesOf(node))) : percentText(node.amount, totals[state.column]);
}

function nodeColor(node) {
  const frame = frames[node.frame];
  if (!frame) return colorOf(TONES.plain);
  if (frame.function === pointedFunction || search?.matches[frame.function]) return colorOf(TONES.match);
  if (!difference) return frameColor(frame, search ? 0.55 : 0);
  const change = changeBetween(...sidesOf(node));
  if (!isReal(node)) return colorOf(TONES.plain);
  const strength = Math.min(Math.sqrt(Math.abs(change) / tallies.largestChange), 1);
  return colorOf(change > 0 ? TONES.grew : TONES.shrank, { fade: 0.7 * (1 - strength) });
}

function figuresOf(node) {
  const figure = (amount, column) => `${amountText(amount, columns[column].unit)} (${percentText(amount, totals[column])})`;
  if (difference) {
    const [before, after] = sidesOf(node);
    return `${figure(before, 0)} → ${figure(after, 1)}, ${noteOf(node)}`;
  }
  flame.tree.childrenOf(node);
  const self = state.inverted || !node.parent ? "" : `, self ${figure(node.self, state.column)}`;
  return figure(node.amount, state.column) + self;
}

function describeNode(node, event) {
  const describe = () => {
    const frame = frames[node.frame];
    const facts = frame ? [difference && !isReal(node) ? TONES.plain.name : KINDS[frame.kind].name, frame.file, baseName(frame.module)] : [];
    return [element("div", { className: "name" }, nameOf(node)), element("div", { className: "figures" }, figuresOf(node)),
      element("div", { className: "muted" }, facts.filter(Boolean).join(" · "))];
  };
  const hint = element("div", { className: "muted" }, "Click a box to zoom, or a row of the table to merge a function's calls.");
  byId("detail").replaceChildren(...node ? describe() : [hint]);
  const tooltip = byId("tooltip");
  tooltip.hidden = !event;
  if (!event) return;
  tooltip.replaceChildren(...describe());
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 12), 0)}px`;
  const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - tooltip.offsetHeight - 10}px`;
}

// From the state to the page

function countRows() {
  rows = profile.rowsOf(state.thread);
  totals = columns.map((_, column) => profile.sum(rows, column));
  tallies = columns.map((_, column) => difference || column === state.column ? profile.tally(rows, column) : null);
  if (difference) {
    const sizeOf = id => Math.abs(changeBetween(tallies[0].total[id], tallies[1].total[id]));
    tallies.largestChange = functions.reduce((most, _, id) => Math.max(most, sizeOf(id)), 0);
  }
}

function tableColumns() {
  const amounts = (title, column, part) => amountColumn(title, tallies[column][part], totals[column], columns[column].unit);
  if (!difference) {
    return [{ ...amounts("Self", state.column, "self"), sortsFirst: true }, amounts("Total", state.column, "total"),
      ...nameColumns(functions)];
  }
  const change = (title, part, counts) =>
    changeColumn(title, id => changeBetween(tallies[0][part][id], tallies[1][part][id]), counts, changeText);
  return [amounts("Before", 0, "total"), amounts("After", 1, "total"),
    { ...change("Change", "total", id => totalChanged(functions[id])), sortsFirst: true },
    change("In self", "self", id => functions[id].selfChanged),
    textColumn("Verdict", "narrow", id => functions[id].verdict), ...nameColumns(functions)];
}

function showTable() {
  const isListed = id => tallies.some(tally => tally?.total[id] > 0) && (!search || search.matches[id]);
  const { total } = tallies[state.column];
  table.show(tableColumns(), [...functions.keys()].filter(isListed).sort((a, b) => total[b] - total[a]), state.focus);
}

function showLegend() {
  const kinds = new Set(frames.map(frame => frame.kind));
  const tones = difference ? [TONES.grew, TONES.shrank, TONES.plain] : KINDS.filter((_, kind) => kinds.has(kind));
  byId("legend").replaceChildren(...tones.map(tone => element("li", {}, swatch(colorOf(tone)), tone.name)));
}

function showZoom() {
  byId("reset").hidden = !flame.zoomed.parent && state.focus < 0;
}

function showControls() {
  byId("top-down").ariaPressed = !state.inverted;
  byId("inverted").ariaPressed = state.inverted;
  [...byId("columns").children].forEach((button, column) => button.ariaPressed = column === state.column);
  const started = profile.startMilliseconds &&
    new Date(profile.startMilliseconds).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
  const facts = difference ? [difference.totals, `before: ${columns[0].description}`, `after: ${columns[1].description}`] :
    [columns[state.column].description, started];
  byId("subtitle").textContent = facts.filter(Boolean).join(" · ");
  showThreads();
}

function showThreads() {
  if (profile.threads.length < 2) return;
  const amounts = new Float64Array(profile.threads.length);
  profile.threadOf.forEach((thread, row) => amounts[thread] += profile.amounts[state.column][row]);
  const whole = amounts.reduce((sum, amount) => sum + amount), threads = [...new Set(profile.threadOf)];
  const option = thread => new Option(`${profile.threads[thread] || "(no thread)"} · ${percentText(amounts[thread], whole)}`, thread);
  const select = byId("thread");
  select.replaceChildren(new Option("All threads", -1), ...threads.sort((a, b) => amounts[b] - amounts[a]).map(option));
  Object.assign(select, { value: state.thread, hidden: threads.length < 2 });
}

function compileSearch(text) {
  const flags = text === text.toLowerCase() ? "i" : "";
  // Names are full of punctuation, so text that is found as it stands needs no escaping.
  const isLiteral = name => (flags ? name.toLowerCase() : name).includes(text);
  try {
    const pattern = new RegExp(text, flags);
    return name => pattern.test(name) || isLiteral(name);
  } catch {
    return isLiteral;
  }
}

function showSearch() {
  const text = byId("search").value;
  search = null;
  byId("matched").value = "";
  if (text) {
    const isMatch = compileSearch(text), matches = Uint8Array.from(functions, ({ name }) => isMatch(name));
    search = { matches, rows: profile.rowsThrough(rows, matches) };
    const amount = profile.sum(search.rows, state.column);
    byId("matched").value = amount === 0 ? "No match" :
      `Matched ${percentText(amount, totals[state.column])} (${amountText(amount, columns[state.column].unit)})`;
  }
  showTable();
  flame.drawSoon();
}

function update(change) {
  const keepsZoom = flame.tree && !("inverted" in change || "focus" in change);
  Object.assign(state, change);
  if (!rows || "column" in change || "thread" in change) countRows();
  flame.show(new Tree(profile, rows, state), keepsZoom ? flame.tree.pathTo(flame.zoomed) : []);
  describeNode(null);
  showControls();
  showSearch();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
  showLegend();
  if (!flame.tree) return;
  showTable();
  flame.drawSoon();
  if (profile.timeline?.length) plotGrowth(profile.timeline);
}

// What the user can do

function focusOn(id) {
  pointedFunction = -1;
  update({ focus: id === state.focus ? -1 : id });
}

function pointAtFunction(id) {
  pointedFunction = id === state.focus ? -1 : id;
  flame.drawSoon();
}

function resetZoom() {
  if (state.focus >= 0) update({ focus: -1 });
  else flame.zoomTo(flame.tree.root, null);
}

function goToMatch(step) {
  if (!search) return;
  const nodes = search.nodes ??= flame.tree.findMatches(search.rows, search.matches, MATCHES_VISITED);
  const index = nodes.indexOf(flame.selected);
  if (nodes.length > 0) flame.select(nodes.at(index < 0 ? 0 : (index + step) % nodes.length));
}

function escape() {
  if (!search) return resetZoom();
  byId("search").value = "";
  showSearch();
}

const currentFrame = () => frames[(flame.hovered ?? flame.selected)?.frame];
const KEYS = {
  "/": () => byId("search").select(),
  "?": () => byId("help").showModal(),
  Escape: escape,
  Enter: () => flame.zoomTo(flame.selected ?? flame.zoomed),
  Backspace: () => flame.zoomTo(flame.zoomed.parent ?? flame.zoomed),
  n: () => goToMatch(1),
  N: () => goToMatch(-1),
  f: () => currentFrame() && focusOn(currentFrame().function),
  c: () => currentFrame() && navigator.clipboard?.writeText(currentFrame().name),
  i: () => update({ inverted: !state.inverted }),
  v: () => update({ column: (state.column + 1) % columns.length }),
  t: () => setTheme(!isDark()),
};

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open || target.matches("select")) return;
  if (target.matches("input")) {
    if (key !== "Enter" && key !== "Escape") return;
    byId("scroller").focus();
    if (key === "Enter") goToMatch(1);
    else if (search) escape();
  } else if (key.startsWith("Arrow")) {
    byId("scroller").focus();
    flame.move(key);
  } else if (Object.hasOwn(KEYS, key) && !(key === "Enter" && target.matches("button"))) {
    KEYS[key]();
  } else {
    return;
  }
  event.preventDefault();
}

function connectControls() {
  document.addEventListener("keydown", onKey);
  byId("top-down").onclick = () => update({ inverted: false });
  byId("inverted").onclick = () => update({ inverted: true });
  byId("thread").onchange = event => update({ thread: Number(event.target.value) });
  byId("search").oninput = showSearch;
  byId("reset").onclick = resetZoom;
  byId("theme").onclick = KEYS.t;
  byId("show-help").onclick = KEYS["?"];
  byId("values").hidden = columns.length < 2;
  byId("values-heading").textContent = difference ? "Widths" : profile.isHeap ? "Memory" : "Value";
  byId("columns").append(...columns.map(({ name }, column) => element("button",
    { title: name, onclick: () => update({ column }) },
    difference ? ["Before", "After"][column] : profile.isHeap ? VALUE_TITLES[name] : name)));
}

function showSidePanel() {
  const lines = profile.run ?? [];
  byId("run").querySelector("ul").append(...lines.map(line => element("li", {}, line)));
  byId("run").hidden = lines.length === 0;
  byId("growth").hidden = !profile.timeline?.length;
  document.querySelector("aside").hidden = byId("run").hidden && byId("growth").hidden;
  document.querySelector("main").className = !byId("growth").hidden ? "with-growth" : lines.length ? "with-summary" : "";
  if (!byId("growth").hidden) new ResizeObserver(() => plotGrowth(profile.timeline)).observe(byId("plot"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
connectControls();
showSidePanel();
setTheme(prefersDark.matches);
update({});
const mostRows = Math.floor(innerHeight * GRAPH_SHARE / ROW_HEIGHT);
byId("scroller").style.height = `${Math.min(Math.max(flame.depth(mostRows) + 1, 8), mostRows) * ROW_HEIGHT}px`;
flame.skipTrunk();
