// Makes each kind of picture in a page, and converts it.
import { imageToTensor, tensorToImageData } from "fourlane/image";

const blobAt = async (url) => (await fetch(url)).blob();
const bitmapAt = async (url) => createImageBitmap(await blobAt(url));

async function drawn(canvas, url) {
  const bitmap = await bitmapAt(url);
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas;
}

export const sources = {
  blob: blobAt,
  file: async (url) => new File([await blobAt(url)], "photo.heic"),
  loadingImage: (src) => Object.assign(new Image(10, 10), { src }),
  corsImage: (src) => Object.assign(new Image(), { crossOrigin: "anonymous", src }),
  lazyImage(src) {
    const image = Object.assign(new Image(), { loading: "lazy", hidden: true });
    return Object.assign(document.body.appendChild(image), { src: `${src}?lazy` });
  },
  async loadedImage(src) {
    const image = Object.assign(new Image(), { src });
    await new Promise((resolve) => Object.assign(image, { onload: resolve, onerror: resolve }));
    return image;
  },
  bitmap: bitmapAt,
  canvas: (url) => drawn(document.createElement("canvas"), url),
  offscreenCanvas: (url) => drawn(new OffscreenCanvas(1, 1), url),
  async imageData(url) {
    const canvas = await sources.canvas(url);
    return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  },
  videoFrame: async (url) => new VideoFrame(await bitmapAt(url), { timestamp: 0 }),
  async video(url) {
    const video = Object.assign(document.createElement("video"), { muted: true });
    video.srcObject = (await sources.canvas(url)).captureStream();
    await video.play();
    return video;
  },
  async taintedCanvas(url) {
    const canvas = document.createElement("canvas");
    canvas.getContext("2d").drawImage(await sources.loadedImage(url), 0, 0);
    return canvas;
  },
  url: (url) => url,
  nothing: () => undefined,
  panorama: () => createImageBitmap(new ImageData(70_000, 1)),
  emptyVideo: () => document.createElement("video"),
  emptyImage: () => new Image(),
  emptyCanvas: () => new OffscreenCanvas(0, 0),
  async closedBitmap(url) {
    const bitmap = await bitmapAt(url);
    bitmap.close();
    return bitmap;
  },
  sketch() {
    const context = new OffscreenCanvas(2, 1).getContext("2d");
    context.fillRect(0, 0, 1, 1);
    return context.canvas;
  },
};

/** Converts twice, since the source must stay usable. */
export async function convert(kind, url, options) {
  const source = await sources[kind](url);
  try {
    await imageToTensor(source, options);
    return await imageToTensor(source, options);
  } catch ({ name, code, message }) {
    return { name, code, message };
  }
}

export async function convertInWorker(url, options) {
  const code = `import { imageToTensor } from "${import.meta.resolve("fourlane/image")}";
    onmessage = async ({ data }) => postMessage(await imageToTensor(...data));`;
  const script = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  const worker = new Worker(script, { type: "module" });
  worker.postMessage([await blobAt(url), options]);
  const { data } = await new Promise((resolve) => worker.addEventListener("message", resolve));
  worker.terminate();
  return data;
}

export function paint(tensor) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.putImageData(tensorToImageData(tensor), 0, 0);
  return [...context.getImageData(0, 0, 1, 1).data];
}
