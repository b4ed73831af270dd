// Names what the camera sees. docs/images.md says how to get the model, and how to serve this page.
import { imageToTensor } from "fourlane/image";
import { load } from "fourlane/worker";

const button = /** @type {HTMLButtonElement} */ (document.querySelector("button"));
const output = /** @type {HTMLOutputElement} */ (document.querySelector("output"));
const video = /** @type {HTMLVideoElement} */ (document.querySelector("video"));

/** As ResNet-50 was trained. @type {import("fourlane/image").ImageTensorOptions} */
const preprocessing = {
  size: 224,
  shortestSide: 256,
  resample: "bicubic",
  mean: [0.485, 0.456, 0.406],
  std: [0.229, 0.224, 0.225],
};

/** The likeliest class, and its softmax. @param {Float32Array} logits */
function likeliest(logits) {
  const largest = Math.max(...logits);
  const total = logits.reduce((sum, logit) => sum + Math.exp(logit - largest), 0);
  return { index: logits.indexOf(largest), score: 1 / total };
}

/** @param {MediaStream} stream */
async function classifyFrames(stream) {
  video.srcObject = stream;
  await video.play();
  output.value = "Loading the model…";
  // In a worker, the model leaves the page free to play the video.
  const model = await load("resnet-50.onnx");
  try {
    const labels = await (await fetch("labels.json")).json();
    // Each turn takes the newest frame, so a slow device skips frames and never falls behind.
    while (stream.active) {
      const { logits } = await model.run({
        pixel_values: await imageToTensor(video, preprocessing),
      });
      const { index, score } = likeliest(/** @type {Float32Array} */ (logits.data));
      output.value = `${labels[index]}, ${Math.round(100 * score)}%`;
      // This also pauses the loop while the tab is hidden.
      await new Promise(requestAnimationFrame);
    }
    output.value = "The camera has stopped.";
  } finally {
    model.dispose();
  }
}

button.onclick = async () => {
  button.disabled = true;
  let stream;
  try {
    if (!navigator.mediaDevices) throw new Error("a camera needs https or localhost");
    stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    await classifyFrames(stream);
  } catch (error) {
    output.value = String(error);
  } finally {
    for (const track of stream?.getTracks() ?? []) track.stop();
    button.disabled = false;
  }
};
