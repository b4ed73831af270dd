// What the kernels cannot find out about a wasm host for themselves. JavaScript sets it at the
// start.
#pragma once

namespace fourlane::kernels {

// Whether the host's compiler keeps twelve sums in the 16 registers of x86, which makes a product a
// tenth faster. One that runs out of registers is a fifth slower. The results are the same.
inline bool host_fits_twelve_sums = false;

}  // namespace fourlane::kernels
