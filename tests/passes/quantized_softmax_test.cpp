#include "tests/support/rewrites.h"

namespace fourlane::test {
namespace {

// The quantized kernel may differ next to a tie, so these inputs lie away from any.
std::string chain(const std::string& softmax, const std::string& quantize,
                  const std::string& dequantize = "0.05 uint8[]:100") {
  return "input x uint8[2,2,2]:200,189,3,140,77,90,91,60; real = DequantizeLinear x " + dequantize +
         "; p = " + softmax + "; y = QuantizeLinear p " + quantize;
}

TEST_CASE("dequantize, softmax and quantize become the quantized kernel") {
  const char* const fused = "ai.fourlane.QuantizedSoftmax";
  check_rewrite(chain("Softmax real", "0.00390625 uint8[]:0"), fused);
  check_rewrite(chain("Softmax real axis=0", "0.01 uint8[]:20"), fused);
  check_rewrite("opset 11;" + chain("Softmax real", "0.01"), fused);
  check_rewrite(chain("LogSoftmax real", "0.0625 uint8[]:255"), "ai.fourlane.QuantizedLogSoftmax");
  check_rewrite(chain("LogSoftmax real", "0.0625"), "ai.fourlane.QuantizedLogSoftmax");
}

TEST_CASE("near misses of the quantized softmax stay as they are") {
  const char* const apart = "DequantizeLinear Softmax QuantizeLinear";
  check_rewrite(chain("Softmax real", "0.01 int8[]:0"), apart);
  check_rewrite(chain("Softmax real", "0.01 uint16[]:0"), apart);
  check_rewrite(chain("Softmax real", "[0.01,0.02]"), apart);
  check_rewrite(chain("Softmax real", "0.01", "[0.05,0.1]"), apart);
  check_rewrite(chain("Softmax real", "0.01", "-0.05"), apart);
  check_rewrite(chain("Softmax real", "0.01") + "; return y p", apart);
  check_rewrite(chain("Sigmoid real", "0.01"), "fourlane.Lookup");
}

}  // namespace
}  // namespace fourlane::test
