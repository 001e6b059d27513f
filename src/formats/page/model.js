// The profile, and call trees of it. A tree's nodes are made only when they are looked at, so a
// profile of any size opens with one pass over its stacks.

/** Reads what html.c wrote. A row is one distinct stack of one thread. */
class Profile {
  constructor(description, packedRows) {
    Object.assign(this, description);
    this.#mergeFunctions();
    this.#unpack(packedRows);
  }

  /** A function has a frame for each way that it ran: native, inlined or compiled just in time. */
  #mergeFunctions() {
    const byName = new Map();
    this.functions = [];
    this.frames = this.frames.map(([name, kind, file, module], id) => {
      const frame = { name, kind, file: this.places[file], module: this.places[module] };
      [frame.verdict, frame.selfChanged] = this.difference?.verdicts[id] ?? [];
      if (!byName.has(name)) byName.set(name, this.functions.push(frame) - 1);
      frame.function = byName.get(name);
      return frame;
    });
    this.functionOf = Int32Array.from(this.frames, frame => frame.function);
  }

  #unpack(packed) {
    const trailer = 1 + this.columns.length * (this.difference ? 2 : 1);
    let rowCount = 0, frameCount = 0;
    for (let at = 0; at < packed.length; at += 2 + packed[at + 1] + trailer) {
      rowCount++;
      frameCount += packed[at] + packed[at + 1];
    }
    // The frames of row R, root first, are stacks[starts[R]] up to stacks[starts[R + 1]].
    const stacks = this.stacks = new Int32Array(frameCount);
    const starts = this.starts = new Int32Array(rowCount + 1);
    this.threadOf = new Int32Array(rowCount);
    this.amounts = this.columns.map(() => new Float64Array(rowCount));
    this.variances = this.difference ? this.columns.map(() => new Float64Array(rowCount)) : [];
    for (let row = 0, at = 0, end = 0; row < rowCount; row++) {
      const shared = packed[at++], added = packed[at++];
      for (let level = 0; level < shared; level++) stacks[end++] = stacks[starts[row - 1] + level];
      for (let level = 0; level < added; level++) stacks[end++] = packed[at++];
      starts[row + 1] = end;
      this.threadOf[row] = packed[at++];
      for (const amounts of this.amounts) amounts[row] = packed[at++];
      for (const variances of this.variances) variances[row] = (packed[at++] / 10) ** 2;
    }
  }

  /** The rows of a thread, or of all for -1. */
  rowsOf(thread) {
    const rows = this.threadOf.map((_, row) => row);
    return thread < 0 ? rows : rows.filter(row => this.threadOf[row] === thread);
  }

  sum(rows, column, table = this.amounts) {
    const amounts = table[column];
    let sum = 0;
    for (let i = 0; i < rows.length; i++) sum += amounts[rows[i]];
    return sum;
  }

  /** The self and total amounts of each function. Recursion counts once. */
  tally(rows, column) {
    const { stacks, starts, functionOf } = this, count = this.functions.length;
    const self = new Float64Array(count), total = new Float64Array(count);
    const countedIn = new Int32Array(count).fill(-1);
    for (const row of rows) {
      const amount = this.amounts[column][row], end = starts[row + 1];
      if (amount === 0) continue;
      self[functionOf[stacks[end - 1]]] += amount;
      for (let at = starts[row]; at < end; at++) {
        const id = functionOf[stacks[at]];
        if (countedIn[id] !== row) total[id] += amount;
        countedIn[id] = row;
      }
    }
    return { self, total };
  }

  /** The rows that pass through a function that `matches` marks. */
  rowsThrough(rows, matches) {
    const { stacks, starts, functionOf } = this;
    return rows.filter(row => {
      for (let at = starts[row]; at < starts[row + 1]; at++) {
        if (matches[functionOf[stacks[at]]]) return true;
      }
      return false;
    });
  }
}

/**
 * Rows merged from their roots, or inverted from their leaves, or with `focus` from one function.
 * A node is { frame, parent, depth, amount, offset, rows }; the root's frame is -1.
 */
class Tree {
  constructor(profile, rows, { column, inverted, focus }) {
    this.profile = profile;
    this.column = column;
    this.step = inverted ? -1 : 1;
    this.first = new Int32Array(profile.threadOf.length); // Where each row's walk begins,
    this.length = new Int32Array(profile.threadOf.length); // and how many frames it has.
    for (const row of rows) this.#place(row, focus);
    rows = rows.filter(row => this.length[row] > 0);
    this.root = { frame: -1, parent: null, depth: 0, amount: profile.sum(rows, column), offset: 0, rows };
    this.groupOfRow = new Int32Array(rows.length); // These two are scratch space for #split.
    this.groupOf = new Int32Array(profile.frames.length).fill(-1);
  }

  #place(row, focus) {
    const { stacks, starts, functionOf } = this.profile;
    let at = this.step > 0 ? starts[row] : starts[row + 1] - 1;
    let length = starts[row + 1] - starts[row];
    for (; focus >= 0 && length > 0 && functionOf[stacks[at]] !== focus; length--) at += this.step;
    this.first[row] = at;
    this.length[row] = length;
  }

  /** The children of a node, widest first. `offset` is the amount to a node's left. */
  childrenOf(node) {
    if (node.children) return node.children;
    const children = this.#split(node).filter(child => child.amount > 0);
    children.sort((a, b) => b.amount - a.amount);
    let offset = node.offset;
    children.forEach((child, index) => {
      child.index = index;
      child.offset = offset;
      offset += child.amount;
    });
    node.self = node.offset + node.amount - offset;
    return node.children = children;
  }

  #split(node) {
    const { first, length, groupOf, groupOfRow, step } = this, { rows, depth } = node;
    const stacks = this.profile.stacks, amounts = this.profile.amounts[this.column];
    const groups = [], sizes = [];
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i];
      groupOfRow[i] = -1;
      if (length[row] === depth) continue;
      const frame = stacks[first[row] + step * depth];
      if (groupOf[frame] < 0) {
        groupOf[frame] = groups.push({ frame, parent: node, depth: depth + 1, amount: 0, offset: 0, rows }) - 1;
        sizes.push(0);
      }
      const group = groupOfRow[i] = groupOf[frame];
      groups[group].amount += amounts[row];
      sizes[group]++;
    }
    for (const group of groups) groupOf[group.frame] = -1;
    if (sizes[0] === rows.length) return groups;

    const sorted = new Int32Array(rows.length);
    let end = 0;
    const next = groups.map((group, index) => {
      group.rows = sorted.subarray(end, end += sizes[index]);
      return end - sizes[index];
    });
    for (let i = 0; i < rows.length; i++) {
      if (groupOfRow[i] >= 0) sorted[next[groupOfRow[i]]++] = rows[i];
    }
    return groups;
  }

  /** The frames from the root to a node. */
  pathTo(node) {
    const path = [];
    for (; node.parent; node = node.parent) path.push(node.frame);
    return path.reverse();
  }

  /** The deepest node on a path that this tree has. */
  follow(path) {
    let node = this.root;
    for (const frame of path) {
      const child = this.childrenOf(node).find(child => child.frame === frame);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** The outermost nodes of matching functions, widest first, in the `most` heaviest of `rows`. */
  findMatches(rows, matches, most) {
    const { stacks, functionOf } = this.profile, amounts = this.profile.amounts[this.column];
    const found = new Set();
    for (const row of rows.slice().sort((a, b) => amounts[b] - amounts[a]).subarray(0, most)) {
      const path = [];
      for (let at = this.first[row]; path.length < this.length[row]; at += this.step) {
        path.push(stacks[at]);
        if (!matches[functionOf[stacks[at]]]) continue;
        if (amounts[row] > 0) found.add(this.follow(path));
        break;
      }
    }
    return [...found].sort((a, b) => b.amount - a.amount);
  }
}
