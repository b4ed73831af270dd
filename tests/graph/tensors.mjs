// Tensors of plain numbers, `{ shape, data }`, in which the references compute.

export const sum = (values) => values.reduce((a, b) => a + b, 0);
export const product = (values) => values.reduce((a, b) => a * b, 1);
export const range = (length) => Array.from({ length }, (_, i) => i);

/** Every list of coordinates, in row-major order. */
export const positions = (shape) =>
  shape.reduce((all, size) => all.flatMap((start) => range(size).map((i) => [...start, i])), [[]]);

export const tensor = (shape, element) => ({
  shape,
  data: positions(shape).map((position) => element(position)),
});

/** x broadcasts, so the position may have more axes than it. */
export function at({ shape, data }, position) {
  const own = position.slice(position.length - shape.length);
  return data[shape.reduce((offset, size, axis) => offset * size + (size > 1 ? own[axis] : 0), 0)];
}

export const mapped = ({ shape, data }, formula) => ({ shape, data: data.map((v) => formula(v)) });

/** Moves the axes from one order of letters to another. */
export function relaid(x, from, to) {
  const shape = Array.from(to, (letter) => x.shape[from.indexOf(letter)]);
  return tensor(shape, (position) =>
    at(
      x,
      Array.from(from, (letter) => position[to.indexOf(letter)]),
    ),
  );
}

/** The elements that differ from the one at `position` only along `axes`. */
export const along = (x, position, axes) =>
  positions(axes.map((axis) => x.shape[axis])).map((inner) =>
    at(
      x,
      position.map((i, axis) => inner[axes.indexOf(axis)] ?? i),
    ),
  );

let state = 1;

/** Uniform numbers, which are the same in every run. */
export function drawn(shape, low = -4, high = 4) {
  return tensor(shape, () => {
    state = (state * 48271) % 2147483647;
    return low + ((high - low) * state) / 2147483647;
  });
}

/** For sums. A tolerance in units in the last place has no room for cancellation. */
export const positive = (shape) => drawn(shape, 0.25, 2);

export const typed = (type, shape, data) => ({ type, shape, data });

export const roundEven = (v) => (Math.abs(v % 1) === 0.5 ? 2 * Math.round(v / 2) : Math.round(v));
