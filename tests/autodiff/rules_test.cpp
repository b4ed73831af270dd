#include "autodiff/rule.h"
#include "ops/registry.h"
#include "tests/support/gradients.h"

namespace fourlane::test {
namespace {

using Cases = std::vector<std::string>;

Cases each_of(std::string_view operators, const Cases& arguments) {
  Cases cases;
  for (const std::string& name : split(operators, " ")) {
    for (const std::string& rest : arguments) cases.push_back(name + " " + rest);
  }
  return cases;
}

Cases joined(std::initializer_list<Cases> lists) {
  Cases all;
  for (const Cases& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

const std::string positive = "float32[2,3]:0.3,1.7,0.9,2.5,0.05,1.1";

const Cases elementwise = joined(
    {each_of("Add Sub Mul Max Min",
             {"float32[2,3] float32[2,3]~2", "float32[2,1,3] float32[4,1]", "float32[] float32[5]",
              "float32[1] float32[2,1,3]", "float32[0,3] float32[3]"}),
     each_of("Sum Mean Max Min", {"float32[2,3] float32[3] float32[2,1]", "float32[4]"}),
     each_of("Div Pow", {positive + " float32[3]:2,-0.7,3", "float32[2,1]:0.4,2 " + positive}),
     each_of(
         "Abs Neg Exp Erf Relu LeakyRelu Selu Elu Celu Gelu Sigmoid Tanh Softplus Softsign Mish "
         "Swish HardSigmoid HardSwish ThresholdedRelu Shrink Sin Cos Atan Sinh Cosh Asinh "
         "Ceil Floor Round Sign Hardmax",
         {"float32[9]:-7.1,-3.2,-2.2,-0.6,-0.01,0.3,1.4,2.7,4.1"}),
     each_of("Tan Asin Acos Atanh", {"float32[3]:-0.8,0.1,0.6"}),
     each_of("Sqrt Log Reciprocal", {positive}),
     {"Acosh float32[2]:1.3,4",
      "Celu float32[2]:100,-100",
      "Celu float32[6] alpha=0.5",
      "Gelu float32[4]:-3,-0.5,0.7,2 approximate=tanh",
      "LeakyRelu float32[6] alpha=0.3",
      "Swish float32[6] alpha=1.7",
      "Selu float32[6] alpha=0.5 gamma=2.0",
      "HardSigmoid float32[9] alpha=0.9 beta=0.3",
      "Mod float32[3]:5.3,-4.1,0.7 float32[1]:1.5 fmod=1",
      "constant two 2; Pow float32[4]:-1.5,0,0.5,2 two",
      "constant none 0; Pow float32[2]:0,3 none",
      "PRelu float32[2,3,4] float32[3,1]",
      "Where bool[2,1]:0,1 float32[3] float32[2,3]",
      "Clip float32[12] float32[]:-0.4 float32[]:0.5",
      "Clip float32[12] _ float32[]:0.2",
      "Clip float32[4] float32[]:0.6 float32[]:0.1",
      "d = Cast float32[4] to=11; Mul d d",
      "EyeLike float32[2,3]",
      "Dropout float32[4]",
      "a = Identity float32[]:0.25; ratio = Sub a a; Dropout float32[4] ratio bool[]:1",
      "input x float32[5]; a = Tanh x; b = Mul a x; c = Add b a; return c a x"}});

const Cases reductions = joined(
    {each_of(
         "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSumExp "
         "ReduceSumSquare",
         {"float32[2,3,4] [-1,0] keepdims=0", "float32[2,3,4] [1]", "float32[2,3] keepdims=0",
          "float32[2,3] noop_with_empty_axes=1"}),
     each_of("Softmax LogSoftmax", {"float32[3,5]", "float32[2,3,4] axis=1"}),
     each_of("SoftmaxCrossEntropyLoss NegativeLogLikelihoodLoss",
             {"float32[3,4] [0,3,1]",
              "float32[2,3,2] int64[2,2]:0,2,9,1 ignore_index=9 reduction=none"}),
     {"ReduceProd float32[3,3]:0,2,3,0,0,4,1,2,3 [1]", "ReduceMean float32[0,3] [1]",
      "ReduceL2 float32[2,2]:0,0,3,4 [1]", "opset 11; Softmax float32[2,3,2]",
      "CumSum float32[3,4] 1", "CumSum float32[3,4] 0 reverse=1 exclusive=1",
      "loss logs = SoftmaxCrossEntropyLoss float32[3,4] [0,3,1] reduction=sum",
      "constant w float32[3]:0.5,2,1; SoftmaxCrossEntropyLoss float32[4,3] [0,2,1,1] w",
      "GlobalAveragePool float32[2,3,2,2]", "GlobalMaxPool float32[2,3,4]"}});

const Cases movement = {
    "Reshape float32[2,3,2] [0,-1]",
    "Flatten float32[2,3,2] axis=2",
    "Squeeze float32[1,3,1]",
    "Unsqueeze float32[2,3] [0,-1]",
    "Expand float32[3,1] [2,1,4]",
    "Tile float32[2,3] [2,3]",
    "Transpose float32[2,3,4] perm=[1,2,0]",
    "Transpose float32[2,3,4]",
    "Concat float32[2,1] float32[2,0] float32[2,3] axis=-1",
    "input x float32[2,3]; Concat x x axis=0",
    "a _ c = Split float32[2,7] axis=1 num_outputs=3",
    "a b = Split float32[5,2] [1,4]",
    "Slice float32[5,6] [-1,1] [-9,5] [0,1] [-2,3]",
    "Slice float32[5] [3] [2147483647] [0] [-2]",
    "Gather float32[4,3] int64[2,3]:0,3,3,-1,0,2",
    "Gather float32[2,4] 2 axis=1",
    "GatherElements float32[3,3] int64[2,3]:1,1,0,1,2,-1",
    "GatherND float32[2,3,2] int64[3,2]:0,1,1,2,0,1",
    "Pad float32[2,3] [1,-1,0,2] float32[]:0.5",
    "Pad float32[2,4] [0,3,1,2] mode=reflect",
    "Pad float32[3] [2,1] mode=edge",
    "Trilu float32[2,3,3] 1",
    "CenterCropPad float32[5,2] [2,5]",
    "DepthToSpace float32[1,8,2,1] blocksize=2",
    "SpaceToDepth float32[1,2,4,2] blocksize=2",
    "ReverseSequence float32[4,2] [3,1]",
    "Compress float32[3,2] bool[3]:1,0,1 axis=0",
    "ScatterElements float32[2,3] int64[1,2]:1,0 float32[1,2]",
    "ScatterElements float32[2,3] int64[2,1]:1,1 float32[2,1] reduction=add",
    "ScatterND float32[4,2] int64[2,1]:3,0 float32[2,2]",
    "ScatterND float32[4,2] int64[2,1]:3,3 float32[2,2] reduction=add",
    "v i = TopK float32[3,5] [2]",
    "constant s [1,1,2.0,1.5]; Resize float32[1,2,3,4] _ s",
    "constant s [1,1,2.0,0.6]; Resize float32[1,2,3,5] _ s mode=linear",
    "Resize float32[1,1,3,4] _ _ [1,1,5,3] mode=cubic coordinate_transformation_mode=align_corners",
    "opset 9; constant s [1,1,2.0,2]; Upsample float32[1,1,2,3] s mode=linear",
    "opset 9; constant s [1,1,2.0,2]; Upsample float32[1,1,2,3] s"};

const Cases products = joined(
    {each_of(
         "MatMul",
         {"float32[3,4] float32[4,2]", "float32[2,3,4] float32[4,2]", "float32[3,4] float32[2,4,2]",
          "float32[2,1,3,4] float32[3,4,2]", "float32[4] float32[4,2]", "float32[2,3,4] float32[4]",
          "float32[4] float32[2,4,3]", "float32[4] float32[4]~2", "float32[0,4] float32[4,2]"}),
     {"Gemm float32[3,4] float32[2,4] float32[2] transB=1",
      "Gemm float32[4,3] float32[4,2] float32[3,1] transA=1 alpha=0.5 beta=2.0",
      "com.microsoft:FusedMatMul float32[2,4,3] float32[2,4,2] transA=1",
      "Einsum float32[2,3,4] float32[2,4,2] equation=bij,bjk->bik",
      "Einsum float32[3,4] float32[4,2] equation=ij,jk", "Einsum float32[2,3,4] equation=ijk->j",
      "Einsum float32[2,1,4] float32[1,3,4] equation=...i,...i->...",
      "Einsum float32[2,3] float32[1] float32[3,2] equation=ij,j,jk->ki",
      // Attention, as the rewrites find it.
      "k = Transpose float32[2,4,3] perm=[0,2,1]; s = MatMul float32[2,2,3] k; "
      "m = Add s float32[4]; w = Softmax m; MatMul w float32[2,4,2]"}});

const Cases windows = joined(
    {each_of(
         "Conv",
         {"float32[2,3,5,4] float32[4,3,3,3] float32[4] pads=[1,1,1,1]",
          "float32[2,4,7,6] float32[6,2,2,3] float32[6] group=2 strides=[2,3] pads=[0,2,1,0]",
          "float32[2,5,6,7] float32[5,1,3,3] group=5 strides=[2,1] dilations=[1,2] pads=[1,2,1,2]",
          "float32[1,2,5,5] float32[4,1,2,2] group=2 auto_pad=SAME_LOWER strides=[2,2]",
          "float32[2,3,9] float32[2,3,3] float32[2] dilations=[2] strides=[3]",
          "float32[1,2,3,4,3] float32[2,2,2,2,2] strides=[1,2,1] pads=[1,0,0,0,1,1]",
          "float32[1,37,2,3] float32[2,37,1,3]", "float32[1,1,400] float32[1,1,2]",
          "float32[1,1,22,20] float32[1,1,2,1]", "float32[0,2,3,3] float32[2,2,2,2] float32[2]"}),

     each_of("MaxPool AveragePool LpPool",
             {"float32[2,5,4,6] kernel_shape=[2,2] strides=[2,2]",
              "float32[1,2,6,5] kernel_shape=[3,2] strides=[2,1] pads=[1,1,1,0] dilations=[1,2] "
              "ceil_mode=1",
              "float32[2,1,7] kernel_shape=[3] auto_pad=SAME_UPPER strides=[2]",
              "float32[1,2,3,3,3] kernel_shape=[2,2,2]"}),
     {"AveragePool float32[1,2,6,4] kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1] ceil_mode=1 "
      "count_include_pad=1",
      "y i = MaxPool float32[1,2,4,4] kernel_shape=[2,2]",
      // Channels-last from end to end, with a residual that broadcasts.
      "c = Conv float32[2,2,5,5] float32[3,2,2,2]; r = Selu c; s = Mul r float32[3,1,1]; "
      "p = AveragePool s kernel_shape=[4,1]; t = Add s p; u = Conv t float32[2,3,3,3] float32[2]; "
      "Tanh u"}});

const Cases transposed_convolutions = each_of(
    "ConvTranspose", {"float32[2,3,3,2] float32[3,2,3,3] float32[2] strides=[2,2] pads=[1,0,1,1] "
                      "output_padding=[1,0]",
                      "float32[1,4,3,3] float32[4,3,2,2] group=2 dilations=[2,1]",
                      "float32[2,3,4] float32[3,1,3] group=3 strides=[2] auto_pad=SAME_UPPER",
                      "float32[1,1,2,2] float32[1,2,2,2] strides=[3,3] output_shape=[6,6]"});

const Cases normalizations = {
    "LayerNormalization float32[2,3,5] float32[5] float32[5]~2",
    "LayerNormalization float32[2,3,4] float32[3,1] axis=1 epsilon=0.1",
    "RMSNormalization float32[3,5] float32[5]",
    "BatchNormalization float32[2,3,2,2] float32[3] float32[3]~2 float32[3]~3 float32[3]:0.5,1,2",
    "y m v = BatchNormalization float32[4,2,2] float32[2] float32[2]~2 float32[2]~3 float32[2]:1,2 "
    "training_mode=1",
    "InstanceNormalization float32[2,2,5] float32[2] float32[2]~2",
    "opset 21; GroupNormalization float32[2,4,3] float32[4] float32[4]~2 num_groups=2",
    "LpNormalization float32[3,4]",
    "MeanVarianceNormalization float32[2,2,2,2]",
    "LRN float32[1,4,2,2] size=3 alpha=0.5",
    "com.microsoft:SkipLayerNormalization float32[1,2,4] float32[1,2,4]~2 float32[4] float32[4]~2"};

const Cases attention = joined(
    {each_of("Attention",
             {"float32[2,2,3,4] float32[2,2,5,4] float32[2,2,5,3]",
              "float32[1,3,8] float32[1,4,4] float32[1,4,6] float32[3,4] q_num_heads=4 "
              "kv_num_heads=2 scale=0.7",
              "float32[1,2,3,2] float32[1,1,3,2] float32[1,1,3,2]~2 is_causal=1 softcap=0.4",
              "float32[1,2,3,2] float32[1,1,3,2] float32[1,1,3,2]~2 softcap=-0.4",
              "float32[1,1,2,2] float32[1,1,4,2] float32[1,1,4,2]~2 float32[2,3]",
              "float32[1,1,2,2] float32[1,1,3,2] float32[1,1,3,2]~2 bool[2,3]:1,0,1,0,0,0"}),
     {"y k v = Attention float32[1,2,2,2] float32[1,2,2,2]~2 float32[1,2,2,2]~3 _ float32[1,2,3,2] "
      "float32[1,2,3,2]~2 is_causal=1",
      "com.microsoft:MultiHeadAttention float32[2,2,4] float32[2,3,4] float32[2,3,6] float32[14] "
      "int32[2]:3,2 "
      "float32[1,2,2,3] num_heads=2",
      "com.microsoft:Attention float32[1,3,4] float32[4,12] float32[12] num_heads=2 "
      "unidirectional=1",
      "constant c float32[5,2]; constant s float32[5,2]~2; RotaryEmbedding float32[1,2,3,6] c s "
      "int64[1,3]:4,0,2 "
      "rotary_embedding_dim=4",
      "constant c float32[5,2]; constant s float32[5,2]~2; com.microsoft:RotaryEmbedding "
      "float32[1,3,8] [1] c s interleaved=1"}});

void check_all(const Cases& cases, Differences precision = Differences::in_float64) {
  for (const std::string& model : cases) check_gradients(model, precision);
}

TEST_CASE("gradients of arithmetic and activations") { check_all(elementwise); }
TEST_CASE("gradients of reductions, softmax and the losses") { check_all(reductions); }
TEST_CASE("gradients of data movement") { check_all(movement); }
TEST_CASE("gradients of products") { check_all(products); }
TEST_CASE("gradients of convolutions and pooling") { check_all(windows); }
TEST_CASE("gradients of the normalizations") { check_all(normalizations); }

// These operators have no float64 form.
TEST_CASE("gradients of transposed convolutions") {
  check_all(transposed_convolutions, Differences::loosely_in_float32);
}
TEST_CASE("gradients of attention") { check_all(attention, Differences::loosely_in_float32); }

TEST_CASE("the check of gradients fails on a planted error") {
  // y = x + Floor(x * 1e12) * 2e-16. The rule for Floor gives zeros, but its stairs are so fine
  // that differences see their slope. So the gradient is off by 2e-4 of itself, which a tolerance
  // of 1e-3 would let through.
  const auto with_slope = [](const std::string& factor) {
    return "constant up float32[]:1e12; constant down float32[]:" + factor +
           "; input x float32[8]; m = Mul x up; f = Floor m; e = Mul f down; Add x e";
  };
  CHECK_EQ(gradient_fault(with_slope("0")), "");
  check_mentions(gradient_fault(with_slope("2e-16")), "the gradient of input 0 differs");
}

TEST_CASE("the looser check of gradients is only for a case that asks for it, and needs it") {
  constexpr Differences loosely = Differences::loosely_in_float32;
  const std::string float32_only = "ConvTranspose float32[1,1,4] float32[1,1,2]";
  check_mentions(gradient_fault(float32_only), "unsupported...float64");
  CHECK_EQ(gradient_fault(float32_only, loosely), "");
  check_mentions(gradient_fault("Tanh float32[3]", loosely), "it runs in float64");
  // A list of floats has no "float32" to replace.
  check_mentions(gradient_fault("Tanh [0.5,1]"), "badType...stays float32");
}

TEST_CASE("every rule has a case") {
  // No file can hold these, so tests/api/gradients.test.mjs has their differences.
  std::string met =
      "ai.fourlane.Dropout ai.fourlane.SequencePool ai.fourlane.StopGradient "
      "fourlane.Probabilities fourlane.SameShape";
  for (const std::string& model : joined({elementwise, reductions, movement, products, windows,
                                          transposed_convolutions, normalizations, attention})) {
    const std::string graph = load_text(model, {.optimize = false}).describe();
    for (const std::string& word : split(graph, " (\n"))
      met.append(" ").append(word).append(" fourlane.").append(word);
  }
  for (const Operator* op : builtin_operators().all()) {
    CAPTURE(std::string(op->name));
    CHECK((autodiff::find_rule(op->name) == nullptr || is_among(met, op->name)));
  }
}

TEST_CASE("a gradient that has no rule is refused, and names its node") {
  check_mentions(gradient_error("Det float32[2,2]"),
                 "unsupported...Det node \"y\" has no gradient");
  check_mentions(gradient_error("RNN float32[2,1,2] float32[1,2,2] float32[1,2,2] hidden_size=2"),
                 "unsupported...RNN node");
  check_mentions(gradient_error("input x float32[2]; If bool[]:1 then_branch={ t = Neg x; return t "
                                "} else_branch={ return x }"),
                 "unsupported...If node");
  check_mentions(
      gradient_error("constant s 0.1; q = QuantizeLinear float32[4] s; DequantizeLinear q s"),
      "unsupported...QuantizeLinear node \"q\"");
  check_mentions(
      gradient_error(
          "q = DynamicQuantizeLinear float32[2,2]; m = MatMulInteger q int8[2,2]; Cast m to=1"),
      "unsupported...DynamicQuantizeLinear node \"q\"");
  check_mentions(gradient_error("Resize float32[1,4] _ [1,2.0]"),
                 "unsupported...Resize node...for its input 2");
  check_mentions(gradient_error("NegativeLogLikelihoodLoss float32[1,2] [0] float32[2]"),
                 "unsupported...for its input 2");
  check_mentions(gradient_error("y m = LayerNormalization float32[2,3]"),
                 "unsupported...from its output 1");
  check_mentions(gradient_error("Einsum float32[2,2] equation=ii->i"),
                 "unsupported...Einsum node...a diagonal");
  check_mentions(gradient_error("ScatterND float32[2] int64[1,1]:0 float32[1] reduction=mul"),
                 "unsupported...reduction \"mul\"");
}

TEST_CASE("no gradient passes through a shape, an index or a comparison") {
  check_gradients(
      "input x float32[2,2]; d = Det x; s = Shape d; i = ArgMax x; c = Greater x d; "
      "f = CastLike c x; g = GatherElements x i; Mul f g");
}

TEST_CASE("ties share a gradient, but for the first of a window") {
  const auto gradient = [](std::string_view model) {
    GraphBuilder g = graph_of(model);
    Session session(g.build({{"", g.gradients(g.value("y"), {g.value("literal0")})[0]}}));
    return run(session);
  };
  CHECK_EQ(gradient("ReduceMax [1.0,3,3]"), "float32[3]:0,0.5,0.5");
  CHECK_EQ(gradient("Max [1.0,2] [1.0,0]"), "float32[2]:0.5,1");
  CHECK_EQ(gradient("MaxPool float32[1,1,4]:2,2,2,1 kernel_shape=[2]"), "float32[1,1,4]:1,1,1,0");
  CHECK_EQ(gradient("ReduceL2 [0.0,0]"), "float32[2]:0,0");
  CHECK_EQ(gradient("Relu [0.0,1]"), "float32[2]:0,1");
  CHECK_EQ(gradient("Abs [0.0,-1]"), "float32[2]:0,-1");
}

}  // namespace
}  // namespace fourlane::test
