#!/bin/sh
# Races Fourlane against onnxruntime-web on this machine's GPU. It needs no network and no Node.
# usage: sh run.sh [part of a model's name ...] [--rounds 30]
#        sh run.sh --test    checks the shaders against the CPU instead
set -eu

kit=$(dirname "$0")
unpacked=$(mktemp -d)
trap 'rm -rf "$unpacked"' EXIT
trap 'exit 130' INT TERM

for archive in "$kit/runtime.tar.xz" "$kit/benchmark.tar.xz"; do
  if command -v xz >/dev/null; then
    xz -dc "$archive" | tar -xf - -C "$unpacked"
  else
    python3 -m tarfile -e "$archive" "$unpacked"
  fi
done

# Some containers get NVIDIA's driver in a place where the Vulkan loader does not look.
nvidia=/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json
if [ -f "$nvidia" ]; then export VK_ADD_DRIVER_FILES="${VK_ADD_DRIVER_FILES:-$nvidia}"; fi

export LD_LIBRARY_PATH="$unpacked/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
if [ "$*" = --test ]; then
  cd "$unpacked"
  for features in all plain; do
    FOURLANE_LONG=1 FOURLANE_GPU=$features bin/node --test --test-reporter=dot \
      tests/gpu/shaders.test.mjs tests/gpu/placement.test.mjs
  done
else
  "$unpacked/bin/node" "$unpacked/bench/gpu/kit/main.mjs" "$@"
fi
