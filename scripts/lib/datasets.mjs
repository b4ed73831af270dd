// Gets the data that the training examples are tested on.
import { systemFolder } from "./system.mjs";

/** Zalando Research's Fashion-MNIST, as four gzipped IDX files. */
export const fashionMnistFolder = () =>
  systemFolder(
    "dataset-fashion-mnist",
    "/usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz",
  );

/** The quotations of the fortune program, in a text file for each subject. */
export const fortunesFolder = () => systemFolder("fortunes", "/usr/share/games/fortunes/startrek");
