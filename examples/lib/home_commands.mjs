// Requests to a smart home, each with a command in a format that no model has met:
// "Turn on the fan in the attic." gives "SET attic.fan=on".

/** @typedef {{ prompt: string, completion: string }} Example */

const devices = ["lamp", "fan", "heater", "radio", "speaker", "cooler", "screen"];
const rooms = [
  ...["kitchen", "attic", "garage", "bedroom", "office", "hall"],
  ...["cellar", "garden", "bathroom", "studio", "porch"],
];
/** Each with the value that it sets, where it names no level. */
const wordings = [
  ["Turn on the DEVICE in the ROOM.", "on"],
  ["Set the DEVICE in the ROOM to LEVEL."],
  ["Turn off the DEVICE in the ROOM.", "off"],
  ["Please switch the ROOM DEVICE on.", "on"],
  ["Put the ROOM DEVICE at LEVEL."],
  ["Can you switch off the ROOM DEVICE?", "off"],
];

/**
 * The lists' lengths share no factor, so the first 77 examples each pair another room and device.
 * @param {number} index
 * @returns {Example}
 */
function exampleAt(index) {
  const device = `${devices[index % devices.length]}`;
  const room = `${rooms[index % rooms.length]}`;
  const level = `${10 + ((index * 37) % 89)}`;
  const [wording = "", value = level] = wordings[index % wordings.length] ?? [];
  return {
    prompt: wording.replace("DEVICE", device).replace("ROOM", room).replace("LEVEL", level),
    completion: `SET ${room}.${device}=${value}`,
  };
}

const all = Array.from({ length: 75 }, (_, index) => exampleAt(index));

export const lessons = all.slice(0, 50);
/** No lesson has the same device in the same room, nor the same level. */
export const heldOut = all.slice(50);
