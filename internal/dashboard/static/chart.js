const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim().replace(/^#(.)(.)(.)$/, "#$1$1$2$2$3$3");

// chart draws series, given by their colours, from zero to at least top. With band, it shades the gap between
// the first two. It follows the width of its box.
export function chart(box, height, colours, { top = 0, axes = false, band = false, hover = () => {} } = {}) {
  const axis = { show: axes, stroke: () => colour("soft"), font: "11px system-ui", ticks: { show: false }, grid: { stroke: () => colour("line"), width: 1 } };
  const plot = new uPlot({
    width: box.clientWidth, height, legend: { show: false }, padding: axes ? [10, 26, 0, 0] : [4, 0, 1, 0],
    cursor: { y: false, drag: { x: false }, points: { size: 5 } },
    scales: { x: { range: (_, min, max) => [Math.min(min, max - 60), max] }, y: { range: (_, min, max) => [0, Math.max(top, max * (top ? 1 : 1.1)) || 1] } },
    axes: [
      { ...axis, size: 22, space: 90, grid: { show: false }, values: (_, times) => times.map((t) => new Date(t * 1000).toLocaleTimeString("en-GB")) },
      { ...axis, size: 42, splits: () => [0, 50, 100], values: (_, values) => values.map((v) => v + "%") },
    ],
    series: [{}, ...colours.map((name) => ({ stroke: () => colour(name), fill: band ? undefined : () => colour(name) + "1a", width: band ? 2 : 1.6, points: { show: false } }))],
    bands: band ? [{ series: [1, 2], fill: () => colour(colours[0]) + "33" }] : [],
    hooks: { setCursor: [(u) => hover(u.cursor.idx)] },
  }, [[], ...colours.map(() => [])], box);
  const sizes = new ResizeObserver(() => plot.setSize({ width: box.clientWidth, height }));
  sizes.observe(box);
  const scheme = matchMedia("(prefers-color-scheme: dark)"), repaint = () => plot.redraw(false, true);
  scheme.addEventListener("change", repaint);
  box.setAttribute("aria-hidden", "true"); // the figures beside it say the same
  function dispose() {
    sizes.disconnect();
    scheme.removeEventListener("change", repaint);
    plot.destroy();
  }
  return { draw: (data) => plot.setData(data), dispose };
}
