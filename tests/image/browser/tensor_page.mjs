// Calls Tensor's methods for images, in Fourlane or in onnxruntime-web.
import { sources } from "./sources_page.mjs";

const tensorOf = async (library) => (await import(library)).Tensor;

async function outcomeOf(call) {
  try {
    return await call();
  } catch ({ name, code, message }) {
    return { name, code, message };
  }
}

export async function fromImage(library, kind, url, options) {
  const Tensor = await tensorOf(library);
  const source = await sources[kind](url);
  return outcomeOf(async () => {
    const { type, dims, data } = await Tensor.fromImage(source, options);
    return { type, dims, data };
  });
}

export async function fromReusedImageData(library) {
  const Tensor = await tensorOf(library);
  const frame = new ImageData(Uint8ClampedArray.of(255, 0, 51, 255), 1);
  const converting = Tensor.fromImage(frame);
  frame.data.fill(0);
  return { data: (await converting).data };
}

/** Gives the pixels, whichever the method. */
export async function toImage(library, method, { data, dims }, options) {
  const tensor = new (await tensorOf(library))(data, dims);
  return outcomeOf(async () => {
    const result = tensor[method](options);
    const image = method === "toDataURL" ? await sources.imageData(result) : result;
    return { width: image.width, height: image.height, data: Uint8Array.from(image.data) };
  });
}
