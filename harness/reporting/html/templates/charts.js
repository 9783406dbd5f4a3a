// Renders Vega-Lite charts, and resizes them with their containers.
const PRINT_WIDTH_PX = 330;
const axis = {
  labelFontSize: 12, titleFontSize: 12, titleFontWeight: "normal", labelColor: "#4d5769", titleColor: "#4d5769",
  gridColor: "#eceef2", domainColor: "#c9ced6", tickColor: "#c9ced6", labelLimit: 150,
};
// Legends are rendered in HTML and show colours only, so every marker is a circle.
const config = {
  font: getComputedStyle(document.body).fontFamily, axis, axisX: { grid: false }, axisY: { tickCount: 5 },
  view: { stroke: null }, legend: { disable: true }, range: { symbol: ["circle"] },
};

class ChartContainer {
  #view;
  #pendingRender = Promise.resolve();

  constructor(element) {
    this.element = element;
    new ResizeObserver(() => this.#resize(element.clientWidth)).observe(element);
    addEventListener("beforeprint", () => this.#resize(PRINT_WIDTH_PX));
    addEventListener("afterprint", () => this.#resize(element.clientWidth));
  }

  // Replaces the chart. Calls are queued, because Vega-Embed is asynchronous.
  render(spec) {
    return (this.#pendingRender = this.#pendingRender.then(() => this.#embed(spec)));
  }

  async #embed(spec) {
    const size = { width: this.element.clientWidth || PRINT_WIDTH_PX, autosize: { type: "fit", contains: "padding" } };
    // `ast` interprets expressions, because the Content-Security-Policy forbids compiling them.
    const options = { mode: "vega-lite", renderer: "svg", actions: false, ast: true, config };
    this.#view?.finalize();
    try {
      this.#view = (await vegaEmbed(this.element, { ...spec, ...size }, options)).view;
    } catch (error) {
      this.element.textContent = "This chart could not be rendered.";
      console.error(error);
    }
  }

  #resize(width) {
    if (width && this.#view && width !== this.#view.width()) this.#view.width(width).runAsync();
  }
}
