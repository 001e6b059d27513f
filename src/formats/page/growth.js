// The plot of a heap profile's memory over time.

const SERIES_HUES = [24, 212, 150, 290, 46, 186, 345, 95];
const PLOT_MARGIN = { left: 62, right: 10, top: 8, bottom: 20 };

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Draws `timeline`, a list of { name, points }, where a point is [nanoseconds, bytes]. */
function plotGrowth(timeline) {
  const plot = byId("plot"), points = timeline.flatMap(series => series.points);
  const largest = axis => points.reduce((most, point) => Math.max(most, point[axis]), 1);
  const lastTime = largest(0), step = 2 ** Math.ceil(Math.log2(Math.max(largest(1) / 4, 1)));
  const steps = Math.ceil(largest(1) / step);
  const { left, top } = PLOT_MARGIN;
  const right = plot.clientWidth - PLOT_MARGIN.right, bottom = plot.clientHeight - PLOT_MARGIN.bottom;
  const xOf = time => left + time / lastTime * (right - left);
  const yOf = bytes => bottom - bytes / (steps * step) * (bottom - top);
  const colorAt = index => `hsl(${SERIES_HUES[index % SERIES_HUES.length]} 72% ${isDark() ? 62 : 46}%)`;

  plot.replaceChildren();
  for (let bytes = 0; bytes <= steps * step; bytes += step) {
    const y = yOf(bytes);
    plot.append(svgElement("line", { x1: left, x2: right, y1: y, y2: y }),
      svgElement("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, amountText(bytes, "bytes")));
  }
  ["start", "middle", "end"].forEach((anchor, half) => {
    const time = lastTime * half / 2;
    plot.append(svgElement("text", { x: xOf(time), y: bottom + 16, "text-anchor": anchor }, amountText(time, "nanoseconds")));
  });
  timeline.forEach((series, index) => {
    const corners = series.points.map(([time, bytes]) => `${xOf(time)},${yOf(bytes)}`);
    plot.append(svgElement("polyline", { points: [corners[0], ...corners].join(" "), stroke: colorAt(index) }));
  });
  const cursor = plot.appendChild(svgElement("line", { class: "cursor", y1: top, y2: bottom }));

  const nearest = (list, time) => list.reduce((a, b) => Math.abs(b[0] - time) < Math.abs(a[0] - time) ? b : a);
  const readOut = time => {
    [time] = nearest(points, time);
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, xOf(time));
    byId("growth-time").textContent = `at ${amountText(time, "nanoseconds")}`;
    byId("series").replaceChildren(...timeline.map((series, index) => element("li", { title: series.name },
      swatch(colorAt(index)), element("span", { className: "name" }, series.name),
      amountText(nearest(series.points, time)[1], "bytes"))));
  };
  plot.onmousemove = event => readOut((event.offsetX - left) / (right - left) * lastTime);
  plot.onmouseleave = () => readOut(lastTime);
  readOut(lastTime);
}
