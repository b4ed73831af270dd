// The edges of the operators that tests/peer compares with onnxruntime on ordinary input.
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("the withdrawn operators refuse attributes that do not fit the image") {
  const std::string image = " float32[1,2,3,3]";
  check_fails("Crop" + image + " border=[1,1]", "badAttribute...must have 4 entries");
  check_fails("Crop" + image + " border=[-1,0,0,0]", "badShape");
  check_fails("Crop" + image + " border=[2,0,2,0]", "badShape");
  check_fails("Crop" + image + " border=[2,0,0,0] scale=[2,2]", "badShape");
  check_fails("ImageScaler" + image + " bias=[1.0,2.0,3.0]", "badShape...sizes 3 and 2");
  check_fails("ImageScaler float32[2,3]", "badShape...4 axes");
  check_gives("ImageScaler float16[1,2,1,1]:0x3c00,0x4000 scale=2.0 bias=[1.0,-1.0]",
              "float16[1,2,1,1]:0x4200,0x4200");
}

TEST_CASE("FusedGemm and CDist name the choice that they lack") {
  check_fails("com.microsoft:FusedGemm float32[1,1] float32[1,1] activation=Softmax",
              "unsupported...activation...Softmax");
  check_fails("com.microsoft:FusedGemm float32[1,1] float32[1,1]", "badAttribute...activation");
  check_fails("com.microsoft:CDist float32[1,2] float32[1,2] metric=cosine",
              "unsupported...metric...cosine");
}

TEST_CASE("CDist takes empty sets and half floats, but only matrices") {
  check_gives("com.microsoft:CDist float32[0,2] float32[3,2]", "float32[0,3]");
  check_gives(
      "com.microsoft:CDist float16[1,2]:0x0000,0x0000 float16[1,2]:0x5cb0,0x5e40 metric=euclidean",
      "float16[1,1]:0x5fd0");
  check_fails("com.microsoft:CDist float32[2,2,2] float32[3,2]", "badShape");
  check_fails("com.microsoft:CDist float32[2,3] float32[3,2]", "badShape");
}

TEST_CASE("Inverse pivots, and takes empty and half float matrices") {
  check_gives("com.microsoft:Inverse float16[2,2]:0x0000,0x4000,0x4400,0x0000",
              "float16[2,2]:0x0000,0x3400,0x3800,0x0000");
  check_gives("com.microsoft:Inverse float32[1,1]:0", "float32[1,1]:inf");
  check_gives("com.microsoft:Inverse float32[3,0,0]", "float32[3,0,0]");
  check_fails("com.microsoft:Inverse float32[2,3]", "badShape...square");
  check_fails("com.microsoft:Inverse float32[3]", "badAxis");
}

TEST_CASE("MatMulInteger16 is unsigned only if both factors are") {
  check_gives("com.microsoft:MatMulInteger16 uint16[1,1]:65535 uint16[1,1]:65535",
              "uint32[1,1]:4294836225");
  check_gives("com.microsoft:MatMulInteger16 uint16[1,1]:65535 int16[1,1]:-2",
              "int32[1,1]:-131070");
}

TEST_CASE("CropAndResize checks its boxes") {
  const std::string crop = "com.microsoft:CropAndResize float32[1,1,2,2]:1,2,3,4 ";
  check_gives(crop + "float32[1,4]:nan,0,1,1 int32[1]:0 [2,1] extrapolation_value=9.0",
              "float32[1,1,2,1]:9,3.5");
  check_gives(crop + "float32[0,4] int32[0] [2,2]", "float32[0,1,2,2]");
  check_fails(crop + "float32[1,4] int32[1]:-1 [2,2]", "badIndex...1 images");
  check_fails(crop + "float32[1,5] int32[1]:0 [2,2]", "badShape...the regions");
  check_fails(crop + "float32[1,4] int32[1]:0 [2,-2]", "badShape");
}

TEST_CASE("WordConvEmbedding gives zeros for a word that is all padding") {
  check_gives(
      "com.microsoft:WordConvEmbedding int32[2,2]:0,0,1,0 float32[1,1,1,1]:1 [0.0] "
      "float32[2,1]:9,1",
      "float32[2,1]:0,0.761594");
}

TEST_CASE("the operators for decoding refuse what lies out of range") {
  check_fails("com.microsoft:NGramRepeatBlock int64[1,1]:-1 float32[1,3] ngram_size=1",
              "badIndex...token -1");
  check_fails("com.microsoft:NGramRepeatBlock int64[2,1]:0,0 float32[1,3] ngram_size=1",
              "badShape...scores");
  check_fails("com.microsoft:DynamicTimeWarping float32[2,2,2]", "badShape...one matrix");
  check_gives("com.microsoft:DynamicTimeWarping float32[0,3]", "int32[2,0]");
  check_fails("com.microsoft:UnfoldTensor float32[3] size=4", "badShape...larger than the axis");
  check_fails("com.microsoft:UnfoldTensor float32[3] size=2 step=0", "badAttribute...step");
}

TEST_CASE("the gates take parameters of another float type than their data") {
  check_gives(
      "com.microsoft:HyperConnectionPreMix float16[2,2]:0x3c00,0x4000,0x4200,0x4400 [1.0,0.5]",
      "float16[2]:0x4100,0x4400");
  check_gives("com.microsoft:HyperConnectionPreMix float32[2,2]:1,2,3,4 float16[2]:0x3c00,0x3800",
              "float32[2]:2.5,4");
  check_gives("com.microsoft:LinearAttentionGate float16[1,1]:0x4f80 [2.0] [-0.5]",
              "float16[1,1]:0xcc00");
  check_gives("com.microsoft:HyperConnectionPreMix float32[0,2,3] float32[0,2]", "float32[0,3]");
}

TEST_CASE("an optimizer needs all the inputs of each tensor, and corrects no bias at step 0") {
  check_fails("ai.onnx.preview.training:Adam 0.1 0 [1.0] [1.0] [1.0]", "badModel...4 inputs");
  check_gives(
      "ai.onnx.preview.training:Adam 0.5 0 [1.0] [2.0] [0.0] [0.0] alpha=0.5 beta=0.75 "
      "epsilon=0.0",
      "float32[1]:0.5");
}

}  // namespace
}  // namespace fourlane::test
