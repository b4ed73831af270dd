// The types of all that goes in and out of a model, beyond tensors of numbers.

import type { DataType, Elements, ElementType, Tensor, TensorInfo, TensorLike } from "./tensor.ts";

/** A map that a model gives. Keys and values of type int64 are bigints. */
export type ModelMap = Map<bigint | string, number | bigint | string>;

/** Any result: a tensor, a map, a sequence of either, or null for an empty optional. */
export type ModelValue = Tensor<ElementType> | Tensor<ElementType>[] | ModelMap | ModelMap[] | null;

/** The elements of a string tensor that you pass in. */
export type Strings = string | readonly Strings[];

/** Like `TensorLike`, for an input of any element type. */
export type AnyTensorLike =
  | TensorLike
  | Strings
  | {
      data: Elements | Strings;
      type?: ElementType | undefined;
      shape?: readonly number[] | undefined;
      dims?: readonly number[] | undefined;
    };

/** What you can feed to an input that is a map. */
export type MapLike =
  | ReadonlyMap<number | bigint | string, number | bigint | string>
  | Readonly<Record<string, number | bigint | string>>;

/** Any feed: a tensor, a map, a sequence of either, or null for an empty optional. */
export type ModelFeed = AnyTensorLike | MapLike | readonly (AnyTensorLike | MapLike)[] | null;

// `Results` is the type argument of `load`, and is `unknown` where a program gives none. Such a
// program sees only tensors of numbers, and so need not tell them from other values.

/** What a run returns: the type argument of `load`, or else tensors of numbers. */
export type ResultsOf<Results> = unknown extends Results ? Record<string, Tensor> : Results;

/** What an input takes. A bare string is often a slip, so it needs a type argument. */
export type FeedOf<Results> = unknown extends Results ? Exclude<ModelFeed, string> : ModelFeed;

/** What a run takes, by the names of the inputs. */
export type FeedsOf<Results> = Readonly<Record<string, FeedOf<Results>>>;

/** An input or an output. Its type is a `DataType` if all results are tensors of numbers. */
export type PortOf<Results> = TensorInfo<
  ResultsOf<Results> extends Record<string, Tensor> ? DataType : ElementType
>;

/** One result or state. It is a tensor of numbers if all results are. */
export type ValueOf<Results> =
  ResultsOf<Results> extends Record<string, Tensor> ? Tensor : ModelValue;
