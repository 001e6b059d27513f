// The sortable table of functions.

const ROWS_AT_A_TIME = 100;

class FunctionTable {
  /** `onPick` gets the function of a row that was chosen, and `onPoint` one that is pointed at. */
  constructor({ onPick, onPoint }) {
    this.section = byId("functions");
    this.onPick = onPick;
    this.onPoint = onPoint;
    byId("more").onclick = () => this.#fill(this.shown + 5 * ROWS_AT_A_TIME);
  }

  /**
   * Lists the functions `ids`. A column is { title, className, keyOf(id), cellOf(id) }; the first
   * that `sortsFirst` gives the order until a heading is clicked.
   */
  show(columns, ids, current) {
    Object.assign(this, { columns, ids, current });
    this.order ??= { index: columns.findIndex(column => column.sortsFirst), sign: -1 };
    this.#sort();
  }

  #sort() {
    const { index, sign } = this.order, { keyOf } = this.columns[index];
    const keys = [];
    for (const id of this.ids) keys[id] = keyOf(id);
    this.ids.sort((a, b) => keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0);
    this.section.querySelector("thead tr").replaceChildren(...this.columns.map((_, at) => this.#heading(at)));
    this.#fill(ROWS_AT_A_TIME);
  }

  #heading(index) {
    const { title, className, keyOf } = this.columns[index], isSorted = index === this.order.index;
    const onclick = () => {
      const natural = typeof keyOf(this.ids[0] ?? 0) === "string" ? 1 : -1;
      this.order = { index, sign: isSorted ? -this.order.sign : natural };
      this.#sort();
      this.section.querySelectorAll("th button")[index].focus();
    };
    const ariaSort = !isSorted ? null : this.order.sign > 0 ? "ascending" : "descending";
    return element("th", { className, ariaSort, scope: "col" }, element("button", { onclick }, title));
  }

  #fill(count) {
    this.shown = Math.min(count, this.ids.length);
    this.section.querySelector("tbody").replaceChildren(...this.ids.slice(0, count).map(id => this.#row(id)));
    const left = this.ids.length - this.shown;
    Object.assign(byId("more"), { hidden: left === 0, textContent: `Show more (${amountText(left)} left)` });
  }

  #row(id) {
    const row = element("tr", { tabIndex: 0, ariaCurrent: id === this.current }, ...this.columns.map(column => {
      const cell = column.cellOf(id);
      cell.className += ` ${column.className}`;
      return cell;
    }));
    row.onclick = () => this.onPick(id);
    row.onmouseenter = () => this.onPoint(id);
    row.onmouseleave = () => this.onPoint(-1);
    row.onkeydown = event => {
      if (event.key === "Enter") this.onPick(id);
      else if (event.key === "ArrowDown") row.nextSibling?.focus();
      else if (event.key === "ArrowUp") row.previousSibling?.focus();
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
    return row;
  }
}

function amountColumn(title, amounts, whole, unit) {
  const cellOf = id => {
    const cell = element("td", {}, `${amountText(amounts[id], unit)} `,
      element("span", { className: "muted" }, percentText(amounts[id], whole)));
    cell.style.setProperty("--share", `${percentOf(amounts[id], whole)}%`);
    return cell;
  };
  return { title, className: "figure", keyOf: id => amounts[id], cellOf };
}

/** `isReal` tells which changes are beyond noise: they are coloured, and sort first. */
function changeColumn(title, changeOf, isReal, changeText) {
  const classOf = id => !isReal(id) || changeOf(id) === 0 ? "muted" : changeOf(id) > 0 ? "grew" : "shrank";
  return {
    title,
    className: "figure narrow",
    keyOf: id => isReal(id) ? Math.abs(changeOf(id)) : -1 / (1 + Math.abs(changeOf(id))),
    cellOf: id => element("td", { className: classOf(id) }, changeText(changeOf(id))),
  };
}

function textColumn(title, className, textOf, hintOf = textOf) {
  return { title, className, keyOf: textOf, cellOf: id => element("td", { title: hintOf(id) }, textOf(id)) };
}

function nameColumns(functions) {
  const nameCell = id => element("td", { title: functions[id].name }, swatch(frameColor(functions[id])),
    element("span", { className: "name" }, functions[id].name));
  const columns = [{ title: "Function", className: "", keyOf: id => functions[id].name, cellOf: nameCell }];
  const placeOf = id => functions[id].file || functions[id].module;
  if (functions.some((_, id) => placeOf(id))) {
    columns.push(textColumn("Where", "place", id => baseName(placeOf(id)), placeOf));
  }
  return columns;
}
