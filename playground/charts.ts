import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  LinearScale,
  LineController,
  LineElement,
  LogarithmicScale,
  PointElement,
  Tooltip,
} from "chart.js";
import { durationText } from "../web/tools/units.mjs";
import { byId, colour, onSchemeChange } from "./page.ts";

Chart.register(BarController, BarElement, LineController, LineElement, PointElement, Tooltip);
Chart.register(CategoryScale, LinearScale, LogarithmicScale);
Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.family = "system-ui, sans-serif";

onSchemeChange(() => {
  for (const chart of Object.values(Chart.instances)) chart.update();
});

const quiet = (): string => colour("quiet");
const grid = { color: (): string => colour("line") };

export interface Bar {
  label: string;
  milliseconds: number;
  isPeer?: boolean;
}

export function drawTimes(id: string, bars: readonly Bar[]): void {
  const canvas = byId<HTMLCanvasElement>(id);
  Chart.getChart(canvas)?.destroy();
  (canvas.parentElement as HTMLElement).style.height = `${2.4 + 1.6 * bars.length}rem`;
  canvas.ariaLabel = bars
    .map((bar) => `${bar.label}: ${durationText(bar.milliseconds)}`)
    .join(", ");
  new Chart(canvas, {
    type: "bar",
    data: {
      labels: bars.map(({ label }) => label),
      datasets: [
        {
          data: bars.map(({ milliseconds }) => milliseconds),
          backgroundColor: ({ dataIndex }) => colour(bars[dataIndex]?.isPeer ? "quiet" : "accent"),
          borderRadius: 4,
        },
      ],
    },
    options: {
      indexAxis: "y",
      plugins: { tooltip: { callbacks: { label: ({ raw }) => durationText(Number(raw)) } } },
      scales: {
        x: {
          grid,
          ticks: {
            color: quiet,
            maxTicksLimit: 5,
            maxRotation: 0,
            callback: (value) => (value === 0 ? "0" : durationText(Number(value))),
          },
        },
        y: { grid: { display: false }, ticks: { color: () => colour("text"), autoSkip: false } },
      },
    },
  });
}

/** Returns a function that shows the losses so far. */
export function lossCurve(id: string): (points: { x: number; y: number }[]) => void {
  const line = { data: [] as { x: number; y: number }[], pointRadius: 0, borderWidth: 2 };
  const dataset = { ...line, borderColor: () => colour("accent") };
  const chart = new Chart(byId<HTMLCanvasElement>(id), {
    type: "line",
    data: { datasets: [dataset] },
    options: {
      events: [],
      scales: {
        x: { type: "linear", min: 0, grid, ticks: { color: quiet, maxTicksLimit: 6 } },
        y: { type: "logarithmic", grid, ticks: { color: quiet, maxTicksLimit: 6 } },
      },
    },
  });
  return (points) => {
    dataset.data = [...points];
    chart.update();
  };
}
