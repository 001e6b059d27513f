// Figures, colours and elements. Text from a profile only ever becomes a text node.

const byId = id => document.getElementById(id);

/** Makes an element. Children that are strings become text; empty ones are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const SCALES = {
  nanoseconds: [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]],
  bytes: [["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]],
};
const COUNT_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });

function amountText(amount, unit) {
  if (!SCALES[unit] || amount === 0) return COUNT_FORMAT.format(unit === "millionths" ? amount / 1e6 : amount);
  const [name, scale] = SCALES[unit].find(([, scale]) => Math.abs(amount) >= scale) ?? SCALES[unit].at(-1);
  const size = Math.abs(amount / scale);
  return `${(amount / scale).toFixed(scale === 1 || size >= 100 ? 0 : size >= 10 ? 1 : 2)} ${name}`;
}

const percentOf = (part, whole) => whole ? 100 * part / whole : 0;

function percentText(part, whole) {
  const percent = percentOf(part, whole);
  return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(percent >= 10 ? 1 : 2)}%`;
}

const baseName = path => path.slice(path.lastIndexOf("/") + 1);

/** Cuts a name to `room` characters. Its package or class goes first: neighbours share those. */
function shorten(name, room) {
  if (name.length <= room) return name;
  const own = /^.*(?:\.|::)(?=[^.:+]+$)/.exec(name.split(/[ <[]/, 1)[0])?.[0].length ?? 0;
  if (own === 0) return `${name.slice(0, room - 1)}…`;
  if (name.length - own < room) return `…${name.slice(1 - room)}`;
  return `…${name.slice(own, own + room - 2)}…`;
}

// In the order of enum frame_kind. A colour is hue, saturation and lightness, for light and dark.
const KINDS = [
  { name: "native", light: [28, 92, 73], dark: [22, 62, 37], spread: 26 },
  { name: "JIT", light: [125, 44, 72], dark: [135, 36, 31], spread: 30 },
  { name: "inlined", light: [188, 54, 75], dark: [190, 50, 30], spread: 16 },
  { name: "kernel", light: [255, 60, 83], dark: [255, 30, 42], spread: 16 },
  { name: "no name", light: [32, 26, 79], dark: [32, 14, 33], spread: 10 },
  { name: "marker", light: [220, 8, 85], dark: [220, 7, 29], spread: 0 },
  { name: "process or thread", light: [222, 58, 85], dark: [222, 32, 37], spread: 10 },
];
const TONES = {
  match: { name: "match", light: [305, 78, 76], dark: [305, 55, 42] },
  plain: { name: "within sampling noise", light: [220, 14, 91], dark: [220, 11, 21] },
  grew: { name: "grew", light: [4, 88, 68], dark: [4, 64, 46] },
  shrank: { name: "shrank", light: [215, 90, 68], dark: [215, 68, 46] },
};

const isDark = () => document.documentElement.dataset.theme === "dark";

/** `fade` from 0 to 1 moves the colour toward the background. */
function colorOf(tone, { turn = 0, fade = 0 } = {}) {
  const [hue, saturation, lightness] = isDark() ? tone.dark : tone.light;
  const background = isDark() ? 13 : 100;
  return `hsl(${hue + turn} ${saturation * (1 - fade / 2)}% ${lightness + (background - lightness) * fade}%)`;
}

/** A function keeps its shade wherever it is drawn. */
function frameColor(frame, fade) {
  if (frame.shade === undefined) {
    let hash = 0;
    for (let i = 0; i < frame.name.length; i++) hash = Math.imul(hash ^ frame.name.charCodeAt(i), 0x9e3779b1);
    frame.shade = hash / 2 ** 32;
  }
  return colorOf(KINDS[frame.kind], { turn: frame.shade * KINDS[frame.kind].spread, fade });
}

function swatch(color) {
  const made = element("span", { className: "swatch" });
  made.style.background = color;
  return made;
}
