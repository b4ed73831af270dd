/** x and y run from -1 to 1, with y upwards. */
export interface Point {
  x: number;
  y: number;
  label: number;
}

export const classes = 3;
/** The network is asked at this many places along each side. */
export const gridSize = 72;

export function arePoints(value: unknown): value is Point[] {
  const isPoint = ({ x, y, label }: Point): boolean =>
    [x, y].every(Number.isFinite) && Number.isInteger(label) && label >= 0 && label < classes;
  return Array.isArray(value) && value.every(isPoint);
}

export function spirals(): Point[] {
  const each = 40;
  return Array.from({ length: classes * each }, (_, i) => {
    const [label, along] = [i % classes, Math.floor(i / classes) / each];
    const angle = (2 * Math.PI * label) / classes + 4.6 * along + 0.14 * Math.sin(i * i);
    const radius = 0.1 + 0.82 * along;
    return { x: radius * Math.cos(angle), y: radius * Math.sin(angle), label };
  });
}
