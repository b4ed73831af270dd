// The contenders, as the tables name them.
export const ours = "Fourlane";
export const peer = "onnxruntime-web";
export const captured = "With graph capture";
