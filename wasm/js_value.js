// The other side of js_value.cpp, as a library for Emscripten's glue. It turns a name that starts
// with "$" into a variable without that sign, and a `__sig` with "p" makes that argument unsigned.

const functions = {
  js_number: (number) => toHandle(number),

  js_text__sig: "ipp",
  js_text: (start, size) => toHandle(readText(start, size)),

  js_array: () => toHandle([]),
  js_object: () => toHandle({}),
  js_copy: (value) => toHandle(heldValues[value]),
  js_release: (value) => takeValue(value),
  js_is_string: (value) => typeof heldValues[value] === "string",
  js_to_number: (value) => heldValues[value],
  js_to_bigint: (value) => heldValues[value],
  js_text_size: (text) => lengthBytesUTF8(wellFormed(heldValues[text])),

  js_write_text__sig: "vipp",
  js_write_text: (text, start, size) => stringToUTF8(wellFormed(heldValues[text]), start, size + 1),

  js_get: (object, key) => toHandle(heldValues[object][heldValues[key]]),
  js_set: (object, key, value) => {
    heldValues[object][heldValues[key]] = heldValues[value];
  },

  js_call__sig: "iipi",
  js_call: (object, handles, count) => {
    const at = (i) => heldValues[HEAPU32[handles / 4 + i]];
    const given = [];
    for (let i = 1; i < count; i++) given.push(at(i));
    return toHandle(heldValues[object][at(0)](...given));
  },

  js_export: (name, place, valueParameters, resultKind) => {
    const exported = wasmTable.get(place);
    // In the order of ResultKind.
    const convert = [(bits) => bits >>> 0, Number, takeValue][resultKind];
    // C++ releases the handles that it is given.
    const pass = (given, i) => ((valueParameters >> i) & 1 ? toHandle(given) : given);
    // A list of arguments would be garbage, which an audio thread must not make.
    Module[heldValues[name]] = (a, b, c, d, e, f) =>
      convert(exported(pass(a, 0), pass(b, 1), pass(c, 2), pass(d, 3), pass(e, 4), pass(f, 5)));
  },
};

const helpers = {
  $fixedValues: "[undefined, null, false, true, Module]",
  $heldValues__deps: ["$fixedValues"],
  $heldValues: "[...fixedValues]",
  $freeHandles: [],

  $toHandle: (value) => {
    const fixed = fixedValues.indexOf(value);
    if (fixed >= 0) return fixed;
    const handle = freeHandles.pop() ?? heldValues.length;
    heldValues[handle] = value;
    return handle;
  },

  $takeValue: (handle) => {
    const value = heldValues[handle];
    if (handle >= fixedValues.length) {
      heldValues[handle] = undefined;
      freeHandles.push(handle);
    }
    return value;
  },

  // UTF-8 cannot hold half of a surrogate pair.
  $wellFormed: (text) => text.replace(/\p{Cs}/gu, "\ufffd"),

  // Emscripten's decoder needs no TextDecoder, which an AudioWorklet lacks. It stops at a NUL.
  $readText__postset: "Module.readText = readText",
  $readText: (start, size) => {
    const bytes = HEAPU8.subarray(start, start + size);
    const parts = [];
    for (let at = 0; at <= size; ) {
      const nul = bytes.indexOf(0, at);
      const end = nul < 0 ? size : nul;
      parts.push(UTF8ToString(start + at, end - at));
      at = end + 1;
    }
    return parts.join("\0");
  },
};

// Every module exports functions, so this brings in what any of the others call.
functions.js_export__deps = [
  ...Object.keys(helpers).filter((name) => !name.includes("__")),
  "$UTF8ToString",
  "$lengthBytesUTF8",
  "$stringToUTF8",
  "$wasmTable",
];

addToLibrary({ ...helpers, ...functions });
