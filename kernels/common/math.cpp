// Every polynomial is a minimax fit of the relative error, listed from the highest power down.
#include "kernels/common/math.h"

#include "kernels/primitives.h"

namespace fourlane::kernels::FOURLANE_TARGET::math {

const float one = 1;
const float rounder = 12582912.0f;
const int32_t pair_of_ones = 0x10001;
const int32_t nibble_masks[] = {0xf, 0xf0, 0xf00, 0xf000};
const int32_t byte_masks[] = {0xff, 0xff00};
const int32_t nibble_of_bytes = 0x0f0f0f0f, nibble_of_halves = 0xf000f, byte_of_halves = 0xff00ff;
const int32_t float16_bits = INT32_MIN | 0x0fffe000, bfloat16_bits = INT32_MIN | 0x7fff0000;
const int32_t low_half_shifter = 1 << 13;
const float panel_scale = float16_panel_scale;
const float log2_e = 1.44269504f;
const float minus_ln2_high = -0.693359375f;
const float minus_ln2_low = 2.12194440e-4f;
const float exponent_rounder = 12582912.0f + 127;
const float exp_underflow = -88;
const float exp[] = {0.00829028338f, 0.0418980978f, 0.166676372f, 0.499991477f, 0.999999702f, 1};
const float expm1[] = {0.00138825178f, 0.00836653821f, 0.0416672006f, 0.166665435f, 0.49999997f};
const float log1p[] = {-0.0762185603f, 0.129044935f,  -0.132429853f, 0.141818136f, -0.166090816f,
                       0.200019747f,   -0.250015825f, 0.333333254f,  -0.499999881f};
const float erf_above[] = {2.05008678e-06f, 0.000284883572f, 0.00376564171f,
                           0.0527487993f,   0.190407008f,    1.12837911f};
const float erf_below[] = {3.80917554e-05f, 0.00116254203f, 0.014969266f,
                           0.114109337f,    0.502076566f,   1};
const float normal_tail[] = {0.0359317362f, -0.158276007f, 0.208206624f, -0.055393856f,
                             0.129469201f,  0.0996374935f, 0.120798357f, 0.119626388f};

}  // namespace fourlane::kernels::FOURLANE_TARGET::math
