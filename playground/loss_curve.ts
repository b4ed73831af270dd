import {
  Chart,
  LinearScale,
  LineController,
  LineElement,
  LogarithmicScale,
  PointElement,
  type Scale,
} from "chart.js";
import { byId, colour } from "./page.ts";

Chart.register(LineController, LineElement, PointElement, LinearScale, LogarithmicScale);
Chart.defaults.font.family = "system-ui, sans-serif";

const grid = { color: (): string => colour("line") };
const ticks = { color: (): string => colour("quiet"), maxRotation: 0, autoSkipPadding: 12 };

/** The ticks between powers of ten crowd each other. */
function keepPowersOfTen(scale: Scale): void {
  scale.ticks = scale.ticks.filter(({ value }) => value.toExponential(1).startsWith("1.0"));
}

/** A step, and its loss. */
export interface Loss {
  x: number;
  y: number;
}

/** Returns a function that shows the losses so far. The axis ends at `lastStep`, if that is known. */
export function lossCurve(id: string): (points: Loss[], lastStep?: number) => void {
  const line = { data: [] as Loss[], pointRadius: 0, borderWidth: 2 };
  const dataset = { ...line, borderColor: () => colour("accent") };
  const chart = new Chart(byId<HTMLCanvasElement>(id), {
    type: "line",
    data: { datasets: [dataset] },
    options: {
      animation: false,
      maintainAspectRatio: false,
      events: [],
      scales: {
        x: { type: "linear", min: 0, suggestedMax: 100, grid, ticks: { ...ticks, precision: 0 } },
        y: {
          type: "logarithmic",
          suggestedMin: 0.1,
          suggestedMax: 1,
          grid,
          afterBuildTicks: keepPowersOfTen,
          ticks: { ...ticks, callback: (value) => `${Number(Number(value).toPrecision(1))}` },
        },
      },
    },
  });
  return (points, lastStep) => {
    // The scale has no place for 0.
    dataset.data = points.map(({ x, y }) => ({ x, y: Math.max(y, 1e-6) }));
    Object.assign(chart.options.scales?.x ?? {}, { max: lastStep });
    chart.update();
  };
}
