// onnxruntime's options for turning an image into a tensor, and back.

import type { HostType } from "../base/host.ts";

export type ImageFormat = "RGB" | "RGBA" | "BGR" | "RBG";
export type ImageTensorLayout = "NCHW" | "NHWC";

/** One number for all channels, or one for each. */
type ByChannel = number | [number, number, number] | [number, number, number, number];

export interface OptionsFormat {
  format?: ImageFormat;
}

export interface OptionsTensorFormat {
  tensorFormat?: ImageFormat;
}

export interface OptionsTensorDataType {
  dataType?: "float32" | "uint8";
}

export interface OptionsTensorLayout {
  tensorLayout?: ImageTensorLayout;
}

export interface OptionsDimensions {
  width?: number;
  height?: number;
}

export interface OptionResizedDimensions {
  resizedWidth?: number;
  resizedHeight?: number;
}

export interface OptionsNormalizationParameters {
  norm?: { mean?: ByChannel; bias?: ByChannel };
}

export type TensorFromImageDataOptions = OptionResizedDimensions &
  OptionsNormalizationParameters &
  OptionsTensorDataType &
  OptionsTensorFormat &
  OptionsTensorLayout;
export type TensorFromImageBitmapOptions = TensorFromImageDataOptions;
export type TensorFromImageElementOptions = TensorFromImageDataOptions;
export type TensorFromUrlOptions = TensorFromImageDataOptions & OptionsDimensions;

export type TensorToImageDataOptions = OptionsFormat &
  OptionsNormalizationParameters &
  OptionsTensorLayout;
export type TensorToDataUrlOptions = TensorToImageDataOptions;

export interface ConversionUtils {
  toDataURL(options?: TensorToDataUrlOptions): string;
  toImageData(options?: TensorToImageDataOptions): HostType<"ImageData">;
}
