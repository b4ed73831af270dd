// The C library's reduction of large angles, as it is built where long double is double. Its digits
// of 2/pi for 128-bit floats, which sin() and cos() never read, would add 2 KB to the download.
#include <cmath>
#include <cstdint>

// The library's own header of internals is not C++, and would define the limit anew.
#define _LIBM_H
#undef LDBL_MAX_EXP
#define LDBL_MAX_EXP 1024

extern "C" {
#include <math/__rem_pio2_large.c>  // NOLINT(bugprone-suspicious-include)
}
