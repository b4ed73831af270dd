// Sliding windows over 8-bit images. A few rows at a time are dequantized into scratch that stays
// in the cache, so the float kernels can be used, and main memory sees only bytes.
#pragma once

#include "ops/common/quantization.h"
#include "ops/conv/window.h"

namespace fourlane {

class QuantizedWindows {
 public:
  // For a channels-last image of one or two axes.
  QuantizedWindows(Planning& p, const Geometry& geometry, const Operand& image,
                   const QuantizationParameters& quantization);

  // A run of output rows and the input rows that it reads, described as if they were a whole image.
  struct Run {
    kernels::Window window;
    const float* image;
    // Room for the results, of which there are `count`, and where they start in the whole output.
    float* results;
    size_t count, first;
  };

  // Calls work(run) for runs that cover the output, on several threads if that pays.
  template <class Work>
  void for_each_run(const StepContext& context, const Work& work) const {
    context.split(images_ * runs_per_image_,
                  uint64_t{result_floats_} * (window_.y.kernel * window_.x.kernel / 4 + 2),
                  [&](size_t first, size_t last, size_t thread) {
                    for (size_t i = first; i < last; ++i) work(dequantized_run(context, i, thread));
                  });
  }

 private:
  Run dequantized_run(const StepContext& context, size_t i, size_t thread) const;

  kernels::Window window_;
  QuantizationParameters quantization_;
  Address image_, scratch_;
  size_t images_, run_rows_, runs_per_image_;
  // The two parts of each thread's scratch.
  size_t image_floats_, result_floats_;
};

// A channels-last pooling whose input and result are both quantized.
Operand pooled_quantized(Planning& p, kernels::Pooling pooling, const Geometry& geometry,
                         const Operand& image, const QuantizationParameters& from,
                         const QuantizationParameters& to);

}  // namespace fourlane
