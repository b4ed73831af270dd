// Every polynomial interpolates at Chebyshev's nodes, and is listed from the highest power down.
#include "kernels/portable/element_loops/math.h"

#include <numbers>

namespace fourlane::kernels::portable::element_loops {
namespace constant {

const double one = 1, half = 0.5;
const double rounder = 0x1.8p52;
const double log2_e = std::numbers::log2e, inverse_pi = std::numbers::inv_pi;
const double ln2[] = {0.6931471803691238, 1.9082149292705877e-10};
const double pi[] = {3.1415926534682512, 1.2154201013012384e-10};
const double half_pi[] = {1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21,
                          8.4784276603689e-32};
const double float_sine[] = {-2.408015221587895e-08, 2.7536461911650733e-06, -0.0001984108653964382,
                             0.008333332768663713, -0.1666666666388068};
const double sine[] = {1.5918117983848815e-10, -2.5051131688000297e-08, 2.755731610179909e-06,
                       -0.0001984126983675712, 0.008333333333330948,    -0.16666666666666666};
const double cosine[] = {-1.1382625349447592e-11, 2.0876146170183976e-09, -2.7557317271258515e-07,
                         2.4801587298764778e-05,  -0.0013888888888887398, 0.041666666666666664};
const double arctangent[] = {-0.01917454357202131, 0.03922974453661222,  -0.05085383488842831,
                             0.05858136251906146,  -0.06664509989818045, 0.07692183087342026,
                             -0.0909090457366906,  0.11111111015146714,  -0.1428571428466518,
                             0.19999999999995513,  -0.3333333333333333};
const double exp[] = {2.510038319586702e-08,  2.7620085455018414e-07, 2.7557268464831627e-06,
                      2.4801521302241082e-05, 0.00019841269863050506, 0.001388888891720967,
                      0.008333333333330063,   0.041666666666624136,   0.16666666666666669,
                      0.5000000000000001};
const double log[] = {0.14616576421644387, 0.15331711346672997, 0.18182889433757515,
                      0.22222211130560726, 0.28571428626001427, 0.3999999999989945,
                      0.666666666666667};
const double float_log2[] = {0.3407139976906581, 0.41167366555365853, 0.5770835675908139,
                             0.9617966734437802, 2.8853900817899927};
const double float_exp2[] = {1.5297323760701075e-05, 0.0001546144469856913, 0.001333350238616277,
                             0.009618056678524637,   0.055504108839096185,  0.24022650922288757,
                             0.6931471805599453};
const double log_tail[] = {
    0.11723170160799075, 0.11706237148816372, 0.13334804663624336, 0.15384594963074136,
    0.181818183353876,   0.22222222221655907, 0.28571428571429364, 0.4};
const double inverse_pi_parts[] = {0x517cc1p-24,  0xb72722p-48,  0xa94fep-72,   0x13abe8p-96,
                                   0xfa9a6ep-120, 0xe06db1p-144, 0x4acc9ep-168, 0x21c820p-192};

}  // namespace constant

Doubles patched(Doubles y, Vector<int64_t> is_covered, Doubles x, double (*library)(double)) {
  return Doubles{is_covered[0] != 0 ? y[0] : library(x[0]),
                 is_covered[1] != 0 ? y[1] : library(x[1])};
}

Doubles patched(Doubles y, Vector<int64_t> is_covered, Doubles a, Doubles b,
                double (*library)(double, double)) {
  return Doubles{is_covered[0] != 0 ? y[0] : library(a[0], b[0]),
                 is_covered[1] != 0 ? y[1] : library(a[1], b[1])};
}

}  // namespace fourlane::kernels::portable::element_loops
