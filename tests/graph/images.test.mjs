// Convolutions, pooling, resampling and the normalizations.
import { test } from "node:test";
import { check } from "./check.mjs";
import { along, at, drawn, positions, positive, range, relaid, sum, tensor } from "./tensors.mjs";

const defaults = { padding: [0, 0, 0, 0], strides: [1, 1], dilations: [1, 1], groups: 1 };

/** The place in the image of a tap of a window, each as [row, column]. */
const placeOf = (window, tap, { padding, strides, dilations }) =>
  [0, 1].map((i) => window[i] * strides[i] + tap[i] * dilations[i] - padding[2 * i]);

/** The taps of a window that lie on the image, each with its place there. */
const tapsOn = (x, window, kernel, options) =>
  positions(kernel)
    .map((tap) => [tap, placeOf(window, tap, options)])
    .filter(([, place]) => place.every((at, i) => at >= 0 && at < x.shape[2 + i]));

const windowCounts = (x, kernel, { padding, strides, dilations }, round = Math.floor) =>
  [0, 1].map((i) => {
    const padded = x.shape[2 + i] + padding[2 * i] + padding[2 * i + 1];
    return round((padded - (kernel[i] - 1) * dilations[i] - 1) / strides[i]) + 1;
  });

function convolved(x, w, bias, options) {
  const [outputs, inputs, ...kernel] = w.shape;
  return tensor([x.shape[0], outputs, ...windowCounts(x, kernel, options)], ([n, o, ...window]) => {
    const first = Math.floor((o * options.groups) / outputs) * inputs;
    const terms = tapsOn(x, window, kernel, options).flatMap(([tap, place]) =>
      range(inputs).map((i) => at(x, [n, first + i, ...place]) * at(w, [o, i, ...tap])),
    );
    return sum(terms) + bias.data[o];
  });
}

function convolvedBack(x, w, bias, options, sizes) {
  const [inputs, outputs, ...kernel] = w.shape;
  const perGroup = inputs / options.groups;
  const y = tensor([x.shape[0], outputs * options.groups, ...sizes], ([, o]) => bias.data[o]);
  for (const [n, i, ...window] of positions(x.shape)) {
    for (const [tap, [row, column]] of tapsOn(y, window, kernel, options)) {
      for (const o of range(outputs)) {
        const plane = n * y.shape[1] + Math.floor(i / perGroup) * outputs + o;
        y.data[(plane * sizes[0] + row) * sizes[1] + column] +=
          at(x, [n, i, ...window]) * at(w, [i, o, ...tap]);
      }
    }
  }
  return y;
}

const spaced = { padding: [1, 0, 2, 1], strides: [2, 3], dilations: [2, 1], groups: 2 };

test("conv2d", () => {
  const cases = [
    ["nchw", "oihw", {}],
    ["nchw", "hwio", spaced],
    ["nhwc", "ohwi", spaced],
    ["nhwc", "ihwo", {}],
  ];
  for (const [inputLayout, filterLayout, options] of cases) {
    const filter = positive([6, 4 / (options.groups ?? 1), 2, 3]);
    check(
      [
        relaid(positive([2, 4, 5, 6]), "nchw", inputLayout),
        relaid(filter, "oihw", filterLayout),
        positive([6]),
      ],
      (g, x, w, bias) => g.conv2d(x, w, { ...options, inputLayout, filterLayout, bias }),
      (x, w, bias) =>
        relaid(
          convolved(relaid(x, inputLayout, "nchw"), relaid(w, filterLayout, "oihw"), bias, {
            ...defaults,
            ...options,
          }),
          "nchw",
          inputLayout,
        ),
      { ulps: 24, with: filterLayout },
    );
  }
});

test("convTranspose2d", () => {
  const cases = [
    ["nchw", "iohw", {}, [4, 5]],
    ["nchw", "hwoi", { ...spaced, outputPadding: [1, 0] }, [7, 6]],
    ["nhwc", "ohwi", { ...spaced, outputSizes: [6, 8], outputPadding: [1, 1] }, [6, 8]],
  ];
  for (const [inputLayout, filterLayout, options, sizes] of cases) {
    const channels = 3 * (options.groups ?? 1);
    check(
      [
        relaid(positive([2, 4, 3, 3]), "nchw", inputLayout),
        relaid(positive([4, 3, 2, 3]), "iohw", filterLayout),
        positive([channels]),
      ],
      (g, x, w, bias) => g.convTranspose2d(x, w, { ...options, inputLayout, filterLayout, bias }),
      (x, w, bias) =>
        relaid(
          convolvedBack(
            relaid(x, inputLayout, "nchw"),
            relaid(w, filterLayout, "iohw"),
            bias,
            { ...defaults, ...options },
            sizes,
          ),
          "nchw",
          inputLayout,
        ),
      {
        ulps: 24,
        with: filterLayout,
        free: ["n"],
        shape: inputLayout === "nchw" ? ["n", channels, ...sizes] : ["n", ...sizes, channels],
      },
    );
  }
});

const poolings = {
  averagePool2d: (values) => sum(values) / values.length,
  l2Pool2d: (values) => Math.hypot(...values),
  maxPool2d: (values) => Math.max(...values),
};

function pooled(images, given, formula) {
  const { layout = "nchw" } = given;
  const x = relaid(images, layout, "nchw");
  const options = { ...defaults, windowDimensions: x.shape.slice(2), ...given };
  const kernel = options.windowDimensions;
  const sizes =
    given.outputSizes ?? windowCounts(x, kernel, options, Math[given.outputShapeRounding]);
  const y = tensor([...x.shape.slice(0, 2), ...sizes], ([n, c, ...window]) => {
    const values = tapsOn(x, window, kernel, options).map(([, place]) => at(x, [n, c, ...place]));
    return values.length > 0 ? formula(values) : 0;
  });
  return relaid(y, "nchw", layout);
}

for (const [name, formula] of Object.entries(poolings)) {
  test(name, () => {
    const uneven = { windowDimensions: [3, 3], padding: [1, 0, 0, 1], strides: [2, 2] };
    const beyond = {
      windowDimensions: [3, 3],
      padding: [1, 1, 1, 1],
      strides: [3, 3],
      outputShapeRounding: "ceil",
    };
    const cases = [
      [{}],
      [{ layout: "nhwc", outputSizes: [1, 1] }],
      [{ padding: [1, 0, 0, 1] }],
      [{ windowDimensions: [2, 2], dilations: [1, 2], layout: "nhwc" }],
      [uneven],
      [{ ...uneven, outputShapeRounding: "ceil" }],
      [
        { ...uneven, outputSizes: [3, 3] },
        { free: ["n"], shape: ["n", 2, 3, 3] },
      ],
      [{ ...uneven, outputSizes: [2, 2], outputShapeRounding: "ceil" }],
      [beyond, { free: ["n", 2, "height"], shape: ["n", 2, null, 3] }],
      [{ windowDimensions: [1, 2], strides: [3, 2], outputShapeRounding: "ceil" }],
    ];
    const ulps = name === "maxPool2d" ? 0 : 4;
    for (const [options, more] of cases) {
      const images = name === "averagePool2d" ? positive([2, 2, 5, 5]) : drawn([2, 2, 5, 5]);
      check(
        [images],
        (g, x) => g[name](x, options),
        (x) => pooled(x, options, formula),
        { ulps, with: options, ...more },
      );
    }
  });
}

test("l2Pool2d gives a window of zeros a gradient of 0", () => {
  for (const options of [{}, { windowDimensions: [1, 2] }]) {
    check(
      [tensor([1, 2, 2, 2], ([, channel]) => channel)],
      (g, x) => g.l2Pool2d(x, options),
      (x) => pooled(x, options, poolings.l2Pool2d),
      { ulps: 4 },
    );
  }
});

function resampled(x, axis, size, mode) {
  const length = x.shape[axis];
  return tensor(x.shape.with(axis, size), (p) => {
    const place = Math.min(Math.max(((p[axis] + 0.5) * length) / size - 0.5, 0), length - 1);
    const element = (i) => at(x, p.with(axis, i));
    if (mode !== "linear") return element(Math.ceil(place - 0.5));
    return element(Math.floor(place)) * (1 - (place % 1)) + element(Math.ceil(place)) * (place % 1);
  });
}

test("resample2d", () => {
  const cases = [
    [{}, [5, 4]],
    [{ scales: [2, 3] }, [10, 12]],
    [{ scales: [1.5, 0.7] }, [7, 2], { free: ["n", 3, "height"], shape: ["n", 3, null, 2] }],
    [{ scales: [0.5, 1.3], axes: [2, 1] }, [2, 3], { free: ["n"], shape: ["n", 3, 2, 4] }],
    [{ sizes: [7, 3], scales: [2, 2], axes: [1, 2] }, [7, 3]],
    [{ sizes: [3, 6], axes: [0, 3] }, [3, 6]],
  ];
  for (const mode of ["nearest-neighbor", "linear"]) {
    for (const [options, sizes, more] of cases) {
      const { axes = [2, 3] } = options;
      check(
        [positive([2, 3, 5, 4])],
        (g, x) => g.resample2d(x, { ...options, mode }),
        (x) => axes.reduce((y, axis, i) => resampled(y, axis, sizes[i], mode), x),
        { ulps: mode === "linear" ? 10 : 0, with: { ...options, mode }, ...more },
      );
    }
  }
});

/** A bias that the normalized values cannot cancel. */
const largeBias = (shape) => drawn(shape, 12, 16);

test("batchNormalization", () => {
  for (const axis of [0, 1, 2]) {
    const size = [2 + axis];
    check(
      [drawn([2, 3, 4], 3, 9), positive(size), positive(size), positive(size), positive(size)],
      (g, x, mean, variance, scale, bias) =>
        g.batchNormalization(x, mean, variance, { scale, bias, axis, epsilon: 0.01 }),
      (x, ...lists) =>
        tensor(x.shape, (p) => {
          const [mean, variance, scale, bias] = lists.map(({ data }) => data[p[axis]]);
          return ((at(x, p) - mean) / Math.sqrt(variance + 0.01)) * scale + bias;
        }),
      { ulps: 6 },
    );
  }
});

/** The scale and the bias lie along `parameterAxes`. */
function normalized([x, scale, bias], axes, parameterAxes, epsilon = 1e-5) {
  return tensor(x.shape, (p) => {
    const values = along(x, p, axes);
    const mean = sum(values) / values.length;
    const variance = sum(values.map((v) => (v - mean) ** 2)) / values.length;
    const own = parameterAxes.map((axis) => p[axis]);
    return (
      ((at(x, p) - mean) / Math.sqrt(variance + epsilon)) * (scale ? at(scale, own) : 1) +
      (bias ? at(bias, own) : 0)
    );
  });
}

test("layerNormalization", () => {
  const shape = [2, 3, 4];
  for (const axes of [[2], [2, 0], [0, 1, 2], []]) {
    const sizes = axes.map((axis) => shape[axis]);
    check(
      [drawn(shape), positive(sizes), largeBias(sizes)],
      (g, x, scale, bias) => g.layerNormalization(x, { axes, scale, bias, epsilon: 0.1 }),
      (...inputs) => normalized(inputs, axes, axes, 0.1),
      { ulps: 14, with: axes },
    );
  }
  check(
    [drawn(shape)],
    (g, x) => g.layerNormalization(x),
    (x) => normalized([x], [1, 2], []),
    { ulps: 14, atol: 1e-7, free: ["n"], shape: ["n", 3, 4] },
  );
  for (const low of [[], [3]])
    check(
      [drawn(low)],
      (g, x) => g.layerNormalization(x),
      (x) => normalized([x], [], []),
    );
});

test("instanceNormalization", () => {
  const shape = [2, 3, 4, 3];
  for (const [layout, axes, channels] of [
    ["nchw", [2, 3], [1]],
    ["nhwc", [1, 2], [3]],
  ]) {
    check(
      [drawn(shape), positive([3]), largeBias([3])],
      (g, x, scale, bias) => g.instanceNormalization(x, { scale, bias, layout, epsilon: 0.1 }),
      (...inputs) => normalized(inputs, axes, channels, 0.1),
      { ulps: 14, with: layout },
    );
    check(
      [drawn(shape)],
      (g, x) => g.instanceNormalization(x, { layout }),
      (x) => normalized([x], axes, channels),
      { ulps: 840, with: layout, free: ["n", "a", "b", "c"], shape: ["n", "a", "b", "c"] },
    );
  }
  const tiny = tensor([1, 2, 2, 2], ([, c, , w]) => (c + 1) * (2 * w - 1) * 2 ** -24);
  check(
    [tiny],
    (g, x) => g.instanceNormalization(x, { epsilon: 0 }),
    (x) => normalized([x], [2, 3], [1], 0),
    { ulps: 2, gradient: false },
  );
});
