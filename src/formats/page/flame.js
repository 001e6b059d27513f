// The flame graph. The canvas is only as tall as its window, and draws only what shows there.

const ROW_HEIGHT = 20;
const THINNEST = 1.5; // Pixels.
const TRUNK_SHARE = 0.85;
const ZOOM_MILLISECONDS = 180;

class Flame {
  /** `look` has nameOf, colorOf and noteOf for a node, and hears of onPoint and onZoom. */
  constructor(look) {
    this.look = look;
    this.scroller = byId("scroller");
    this.canvas = byId("flame");
    this.context = this.canvas.getContext("2d");
    this.scroller.addEventListener("scroll", () => this.drawSoon());
    byId("above").onclick = () => this.#scrollTo(0);
    new ResizeObserver(() => this.tree && this.#scrollTo(this.scroller.scrollTop)).observe(this.scroller);
    this.canvas.addEventListener("mousemove", event => this.#point(this.#nodeAt(event), event));
    this.canvas.addEventListener("mouseleave", () => this.#point(null));
    this.canvas.addEventListener("click", event => {
      const node = this.#nodeAt(event);
      if (node) this.zoomTo(node);
    });
  }

  /** Shows another tree, zoomed along `path` as far as it has it. */
  show(tree, path) {
    this.tree = tree;
    this.hovered = this.selected = this.motion = null;
    this.zoomed = tree.follow(path);
    this.window = { offset: this.zoomed.offset, amount: this.zoomed.amount };
    this.#reveal(this.zoomed);
    if (!this.zoomed.parent) this.skipTrunk();
    this.look.onZoom();
  }

  zoomTo(node, selected = node) {
    const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.motion = { from: this.window, end: performance.now() + (isStill ? 0 : ZOOM_MILLISECONDS) };
    this.zoomed = node;
    this.selected = selected;
    this.#point(null);
    this.#reveal(selected ?? node);
    if (!selected) this.skipTrunk();
    this.look.onZoom();
  }

  /** Selects a node, zooming if it would not show. */
  select(node) {
    let outer = node;
    while (outer.depth > this.zoomed.depth) outer = outer.parent;
    const isOnPath = outer.offset <= this.zoomed.offset && this.zoomed.offset < outer.offset + outer.amount;
    const pixels = amount => node.amount / amount * this.scroller.clientWidth;
    if (isOnPath && pixels(this.zoomed.amount) >= 4) {
      this.selected = node;
      this.#point(null);
      this.#reveal(node);
      return;
    }
    for (outer = node; outer.parent && pixels(outer.parent.amount) >= 40;) outer = outer.parent;
    this.zoomTo(outer, node);
  }

  move(key) {
    const node = this.selected;
    if (!node) return this.select(this.zoomed);
    const siblings = node.parent?.children ?? [];
    const next = {
      ArrowUp: node.parent,
      ArrowDown: this.tree.childrenOf(node)[0],
      ArrowLeft: siblings[node.index - 1],
      ArrowRight: siblings[node.index + 1],
    }[key];
    if (next) this.select(next);
  }

  /** How many rows the graph fills at this zoom. It looks no further than `most`. */
  depth(most) {
    let deepest = this.zoomed.depth;
    const least = this.zoomed.amount / this.scroller.clientWidth * THINNEST;
    for (const pending = [this.zoomed]; pending.length > 0;) {
      const node = pending.pop();
      for (const child of this.tree.childrenOf(node)) {
        deepest = Math.max(deepest, child.depth);
        if (child.amount < least) break;
        if (child.depth < most) pending.push(child);
      }
    }
    return deepest + 1;
  }

  /** Scrolls past the callers that nearly every stack begins with, if they would fill the view. */
  skipTrunk() {
    let node = this.zoomed;
    for (let next; (next = this.tree.childrenOf(node)[0])?.amount > TRUNK_SHARE * this.zoomed.amount;) node = next;
    if (node.depth * ROW_HEIGHT > this.scroller.clientHeight * 0.6) this.#scrollTo((node.depth - 2) * ROW_HEIGHT);
  }

  #reveal(node) {
    const { scrollTop, clientHeight } = this.scroller, top = node.depth * ROW_HEIGHT;
    const isInView = top >= scrollTop && top + 2 * ROW_HEIGHT <= scrollTop + clientHeight;
    this.#scrollTo(isInView ? scrollTop : Math.max(top - 4 * ROW_HEIGHT, 0));
  }

  #scrollTo(top) {
    // What is out of sight is measured later, so as not to hold up the zoom.
    const extend = most => byId("extent").style.height = `${this.depth(most) * ROW_HEIGHT}px`;
    extend((top + this.scroller.clientHeight) / ROW_HEIGHT + 2);
    clearTimeout(this.measuring);
    this.measuring = setTimeout(() => extend(Infinity), 2 * ZOOM_MILLISECONDS);
    this.scroller.scrollTop = top;
    this.drawSoon();
  }

  #point(node, event) {
    if (node !== this.hovered) this.drawSoon();
    this.hovered = node;
    this.canvas.style.cursor = node ? "pointer" : "";
    this.look.onPoint(node ?? this.selected, node && event);
  }

  #nodeAt(event) {
    const depth = Math.floor((event.offsetY + this.scroller.scrollTop) / ROW_HEIGHT);
    const at = this.window.offset + event.offsetX / this.canvas.clientWidth * this.window.amount;
    let node = this.tree.root.amount > 0 ? this.tree.root : null;
    while (node && node.depth < depth) {
      node = this.tree.childrenOf(node).find(child => at < child.offset + child.amount) ?? null;
    }
    return node;
  }

  drawSoon() {
    this.request ||= requestAnimationFrame(() => {
      this.request = 0;
      this.draw();
    });
  }

  #advance() {
    if (!this.motion) return;
    const left = Math.max(this.motion.end - performance.now(), 0) / ZOOM_MILLISECONDS;
    const mix = key => this.zoomed[key] + (this.motion.from[key] - this.zoomed[key]) * left ** 3;
    this.window = { offset: mix("offset"), amount: mix("amount") };
    if (left > 0) this.drawSoon();
    else this.motion = null;
  }

  #prepareCanvas() {
    const { canvas, context, scroller } = this, style = getComputedStyle(canvas);
    this.width = scroller.clientWidth;
    this.height = Math.min(scroller.clientHeight, byId("extent").clientHeight);
    const [width, height] = [this.width, this.height].map(size => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    Object.assign(canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.font = `11.5px ${style.getPropertyValue("--mono")}`;
    context.textBaseline = "middle";
    this.characterWidth = context.measureText("0").width;
    this.textColor = style.color;
    this.hatching = hatchingPattern(context, style.getPropertyValue("--muted"));
    this.top = scroller.scrollTop;
    const rowsAbove = Math.floor(this.top / ROW_HEIGHT);
    Object.assign(byId("above"), { hidden: rowsAbove === 0, textContent: `↑ ${rowsAbove} more above` });
  }

  draw() {
    this.#advance();
    this.#prepareCanvas();
    const { root } = this.tree;
    if (root.amount === 0) {
      this.context.fillStyle = this.textColor;
      this.context.fillText("There is nothing to show.", 4, ROW_HEIGHT / 2);
      return;
    }
    const least = this.window.amount / this.width * THINNEST;
    for (const pending = [root]; pending.length > 0;) {
      const node = pending.pop();
      this.#drawNode(node);
      if ((node.depth + 1) * ROW_HEIGHT > this.top + this.height) continue;
      for (const child of this.tree.childrenOf(node)) {
        if (child.amount < least) {
          this.#drawRest(node, child);
          break;
        }
        if (this.#boxOf(child).width > 0) pending.push(child);
      }
    }
    if (this.hovered) this.#outline(this.hovered, 1);
    if (this.selected) this.#outline(this.selected, 2);
  }

  #boxOf({ offset, amount, depth }) {
    const edge = at => Math.round(Math.min(Math.max((at - this.window.offset) / this.window.amount, 0), 1) * this.width);
    const x = edge(offset);
    return { x, y: depth * ROW_HEIGHT - this.top, width: edge(offset + amount) - x };
  }

  #drawNode(node) {
    const { context } = this, { x, y, width } = this.#boxOf(node);
    if (y < -ROW_HEIGHT) return;
    context.globalAlpha = node.depth < this.zoomed.depth ? 0.55 : 1;
    context.fillStyle = this.look.colorOf(node);
    if (width > 8) {
      context.beginPath();
      context.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 2.5);
      context.fill();
    } else {
      context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
    }
    const room = Math.floor((width - 9) / this.characterWidth);
    if (room >= 3) this.#drawLabel(node, x, y + ROW_HEIGHT / 2, width, room);
    context.globalAlpha = 1;
  }

  #drawLabel(node, x, y, width, room) {
    const { context } = this, name = this.look.nameOf(node);
    context.fillStyle = this.textColor;
    context.fillText(shorten(name, room), x + 5, y, width - 8);
    const note = name.length + 8 < room ? this.look.noteOf(node) : "";
    if (note && name.length + note.length + 2 < room) {
      context.globalAlpha *= 0.65;
      context.fillText(note, x + width - 6 - note.length * this.characterWidth, y);
    }
  }

  /** Hatches the children from `first` on, which are too thin to draw. */
  #drawRest(parent, first) {
    const amount = parent.offset + parent.amount - parent.self - first.offset;
    const { x, y, width } = this.#boxOf({ offset: first.offset, amount, depth: first.depth });
    this.context.fillStyle = this.hatching;
    this.context.fillRect(x, y, width, ROW_HEIGHT - 1);
  }

  #outline(node, lineWidth) {
    const { context } = this, { x, y, width } = this.#boxOf(node);
    if (width === 0) return;
    Object.assign(context, { lineWidth, strokeStyle: this.textColor });
    context.beginPath();
    context.roundRect(x + lineWidth / 2, y + lineWidth / 2, Math.max(width - 1 - lineWidth, 1), ROW_HEIGHT - 1 - lineWidth, 2);
    context.stroke();
  }
}

function hatchingPattern(context, color) {
  const tile = element("canvas", { width: 4, height: 4 }), pen = tile.getContext("2d");
  Object.assign(pen, { fillStyle: color, globalAlpha: 0.55 });
  for (let i = 0; i < 4; i++) pen.fillRect(i, 3 - i, 1, 1);
  return context.createPattern(tile, "repeat");
}
