// `fourlane/image`: from a picture to a model's input, and back. It needs no engine.
export type { ErrorCode } from "./base/errors.ts";
export { FourlaneError } from "./base/errors.ts";
export type { ImageDataOptions, ImageTensorOptions } from "./image/options.ts";
export type { ImageSource, RawPixels } from "./image/pixels.ts";
export { tensorToImageData } from "./image/to_image_data.ts";
export type { ImageRegion, ImageTensor } from "./image/to_tensor.ts";
export { imageToTensor, pointsToImage } from "./image/to_tensor.ts";
