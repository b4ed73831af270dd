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
      "com.microsoft:BiasGelu float32[2,3] float32[3]~2",
      "com.microsoft:FastGelu float32[2,3] float32[3]~2",
      "com.microsoft:QuickGelu float32[6] alpha=1.3",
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
      "constant mask float32[2,3]:0,-inf,0,-inf,-inf,-inf; s = Add float32[2,3] mask; "
      "p = Softmax s; n = IsNaN p; Where n float32[]:0 p",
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
    "a b _ = Split float32[7] num_outputs=3",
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
    "SimplifiedLayerNormalization float32[2,2,4] float32[4]",
    "com.microsoft:SkipLayerNormalization float32[1,2,4] float32[1,2,4]~2 float32[4] float32[4]~2",
    "y _ _ s = com.microsoft:SkipLayerNormalization float32[2,2,4] float32[1,2,4]~2 float32[4] "
    "float32[4]~2 float32[4]~3",
    "y _ _ s = com.microsoft:SkipSimplifiedLayerNormalization float32[2,2,4] float32[2,4]~2 "
    "float32[4] float32[4]~2",
    "y _ s = com.microsoft:EmbedLayerNormalization int32[2,2]:1,2,1,0 int32[2,2]:0,1,1,1 "
    "float32[3,4] float32[2,4]~2 float32[2,4]~3 float32[4] float32[4]~2"};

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
      "float32[1,3,8] [1] c s interleaved=1",
      "constant c float32[5,2]; constant s float32[5,2]~2; com.microsoft:RotaryEmbedding "
      "float32[2,2,12] int64[2,2]:4,0,1,1 c s num_heads=2 rotary_embedding_dim=2",
      "constant c float32[5,2]; constant s float32[5,2]~2; com.microsoft:RotaryEmbedding "
      "float32[2,2,3,4] 2 c s",
      "constant c float32[2,3,2]; constant s float32[2,3,2]~2; RotaryEmbedding float32[2,3,8] c s "
      "num_heads=2 interleaved=1",
      "input x float32[1,3,4]; com.microsoft:MultiHeadAttention x x x num_heads=2",
      "y k v = com.microsoft:MultiHeadAttention float32[1,2,4] float32[1,2,4]~2 float32[1,2,4]~3 "
      "float32[12] _ _ float32[1,2,3,2] float32[1,2,3,2]~2 num_heads=2 unidirectional=1",
      "constant m float32[1,1,2,2]:0,0,-inf,-inf; com.microsoft:MultiHeadAttention float32[1,2,2] "
      "float32[1,2,2]~2 float32[1,2,2]~3 _ _ m num_heads=1",
      "y p = com.microsoft:Attention float32[2,2,4] float32[4,12] float32[12] int32[2]:3,2 "
      "float32[2,2,2,1,2] num_heads=2 do_rotary=1"}});

// Two sequences of three tokens, with four heads of queries and two of keys, each of depth 4.
const std::string apart = "float32[2,3,16] float32[2,3,8]~2 float32[2,3,8]~3 ";
const std::string packed = "float32[2,3,32] _ _ ";
const std::string no_past = "_ _ int32[2]:2,2 int32[]:3 ";
const std::string padded_prompt = "float32[2,2,0,4] float32[2,2,0,4] int32[2]:1,2 int32[1]:3 ";
const std::string uneven_past = "float32[2,2,2,4] float32[2,2,2,4]~2 int32[2]:4,3 int32[]:5 ";
const std::string roomy_past = "float32[2,2,6,4] float32[2,2,6,4]~2 int32[2]:2,3 int32[]:4 ";

const Cases grouped_attention = [] {
  Cases cases{
      apart + no_past, packed + padded_prompt + "scale=0.8 softcap=0.5",
      apart + uneven_past + "local_window_size=2", packed + roomy_past + "smooth_softmax=1",
      apart + padded_prompt + "causal=0", packed + padded_prompt + "cos sin do_rotary=1",
      apart + uneven_past + "half_cos half_sin do_rotary=1",
      packed + roomy_past + "cos sin do_rotary=1 rotary_interleaved=1",
      apart + no_past + "cos sin int64[2,3]:5,0,2,1,1,4 do_rotary=1",
      apart + uneven_past + "_ _ _ float32[2,1,3,5] float32[4]",
      packed + no_past + "cos sin _ float32[1,4,3,3] _ _ _ float32[4] float32[4]~2 do_rotary=1",
      // The cache of another layer, which has the new tokens already.
      "float32[2,3,16] float32[2,0,8] float32[2,0,8] float32[2,2,4,4] float32[2,2,4,4]~2 "
      "int32[2]:3,2 int32[]:4 cos sin do_rotary=1",
      "float32[1,1,32] _ _ float32[1,2,2,4] float32[1,2,2,4]~2 int32[1]:2 int32[]:3 cos sin "
      "do_rotary=1"};
  for (std::string& model : cases) {
    model =
        "constant cos float32[6,2]; constant sin float32[6,2]~2; constant half_cos float32[6,1]; "
        "constant half_sin float32[6,1]~2; y k v = com.microsoft:GroupQueryAttention " +
        model + " num_heads=4 kv_num_heads=2";
  }
  cases.push_back(cases[2] + "; return k");
  cases.emplace_back(
      "input x float32[1,2,4]; com.microsoft:GroupQueryAttention x x x _ _ int32[1]:1 int32[]:2 "
      "num_heads=2 kv_num_heads=2");
  cases.emplace_back(
      "y k = com.microsoft:GroupQueryAttention float32[1,0,8] _ _ float32[1,1,2,2] "
      "float32[1,1,2,2]~2 int32[1]:-1 int32[]:0 num_heads=2 kv_num_heads=1");
  return cases;
}();

// The inputs up to B, for three sequences of four steps, 3 features and a state of 2.
std::string recurrent_layer(const std::string& name, size_t directions, const std::string& rest) {
  const size_t rows = name == "LSTM" ? 8 : name == "GRU" ? 6 : 2;
  const bool is_batch_first = rest.find("layout=1") != rest.npos;
  return fill_in(
      "y h{} = {} float32[{},3] float32[{},{},3]~2 float32[{},{},2]~3 float32[{},{}]~4 {}",
      {name == "LSTM" ? " c" : "", name, is_batch_first ? "3,4" : "4,3", directions, rows,
       directions, rows, directions, 2 * rows, rest});
}

const Cases recurrent = [] {
  Cases cases;
  for (const char* name : {"RNN", "GRU", "LSTM"}) {
    cases.push_back(recurrent_layer(name, 1, ""));
    cases.push_back(recurrent_layer(name, 1, "_ float32[1,3,2] direction=reverse clip=0.9"));
    cases.push_back(
        recurrent_layer(name, 2, "int32[3]:4,0,2 float32[3,2,2] direction=bidirectional layout=1"));
    cases.push_back(recurrent_layer(name, 2, "int32[3]:1,4,3 direction=bidirectional") +
                    "; return h");
  }
  const std::string states = "int32[3]:2,4,0 float32[2,3,2] float32[2,3,2]~2 float32[2,6] ";
  return joined(
      {cases,
       {recurrent_layer("GRU", 2,
                        "int32[3]:3,4,1 float32[2,3,2] direction=bidirectional "
                        "linear_before_reset=1"),
        recurrent_layer("LSTM", 2, states + "direction=bidirectional"),
        recurrent_layer("LSTM", 2, states + "direction=bidirectional input_forget=1"),
        recurrent_layer("LSTM", 1, "") + "; return c",
        recurrent_layer("LSTM", 2,
                        "direction=bidirectional activation_alpha=[0.1,0.7,0.5,1.2] "
                        "activation_beta=[0.4,0.2,0.6] "
                        "activations=(HardSigmoid,Elu,Affine,Softsign,ScaledTanh,Softplus)"),
        recurrent_layer("GRU", 1, "activations=(Sigmoid,LeakyRelu) activation_alpha=[0.3]"),
        recurrent_layer("RNN", 2,
                        "direction=bidirectional activations=(Relu,ThresholdedRelu) "
                        "activation_alpha=[0.3]"),
        "input s float32[1,1,2]; _ h = LSTM float32[3,1,2] float32[1,8,2] float32[1,8,2]~2 _ _ s s",
        "y h c = LSTM float32[0,1,2] float32[1,8,2] float32[1,8,2]~2 _ _ float32[1,1,2]"}});
}();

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

TEST_CASE("gradients of GroupQueryAttention") {
  check_all(grouped_attention, Differences::loosely_in_float32);
}
TEST_CASE("gradients of the recurrent layers") {
  check_all(recurrent, Differences::loosely_in_float32);
}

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
  // Rounding has no slope, so quantized_test.cpp holds these to graphs of floats.
  met +=
      " QuantizeLinear DequantizeLinear DynamicQuantizeLinear ai.fourlane.QuantizedSoftmax "
      "ConvInteger MatMulInteger QLinearConv QLinearMatMul fourlane.BlockMatMul "
      "fourlane.TwoBitMatMul com.microsoft.MatMulBnb4 fourlane.NarrowCast";
  for (const std::string& model :
       joined({elementwise, reductions, movement, products, windows, transposed_convolutions,
               normalizations, attention, grouped_attention, recurrent})) {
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
  const std::string grouped = "com.microsoft:GroupQueryAttention num_heads=4 kv_num_heads=2 ";
  check_mentions(
      gradient_error(grouped + packed + no_past + "float32[3,2] float32[3,2] do_rotary=1"),
      "unsupported...GroupQueryAttention node...for its input 7");
  check_mentions(gradient_error("y k v s = " + grouped + packed + no_past + "qk_output=1"),
                 "unsupported...GroupQueryAttention node...from its output 3");
  check_mentions(
      gradient_error(grouped + packed + roomy_past + "local_window_size=2 sliding_window_cache=1"),
      "unsupported...GroupQueryAttention node...has no gradient");
  check_mentions(gradient_error("input x float32[2]; If bool[]:1 then_branch={ t = Neg x; return t "
                                "} else_branch={ return x }"),
                 "unsupported...If node");
  check_mentions(
      gradient_error("constant s 0.1; q = QuantizeLinear float32[4] s; DequantizeLinear q 0.1"),
      "unsupported...DequantizeLinear node \"y\"...for its input 1");
  check_mentions(gradient_error("q = DynamicQuantizeLinear float32[2,2]; m = Mul q q; Cast m to=1"),
                 "unsupported...Mul node \"m\"...for quantized values");
  check_mentions(gradient_error("Resize float32[1,4] _ [1,2.0]"),
                 "unsupported...Resize node...for its input 2");
  check_mentions(gradient_error("NegativeLogLikelihoodLoss float32[1,2] [0] float32[2]"),
                 "unsupported...for its input 2");
  check_mentions(gradient_error("Einsum float32[2,2] equation=ii->i"),
                 "unsupported...Einsum node...a diagonal");
  check_mentions(gradient_error("ScatterND float32[2] int64[1,1]:0 float32[1] reduction=mul"),
                 "unsupported...reduction \"mul\"");
}

TEST_CASE("a gradient passes an If that only reshapes, or that reads only a shape") {
  for (const char* shape : {"2,1", "2,3"}) {
    const std::string start =
        fill_in("input x float32[{}]; h = Sin x; s = Shape h start=1; c = Equal s [1]; ", {shape});
    check_gradients(start +
                    "r = If c then_branch={ t = Squeeze h [1]; return t } "
                    "else_branch={ u = Identity h; return u }; Mul r h");
    check_gradients(start +
                    "r = If c then_branch={ n = Size h; t = CastLike n h; return t } "
                    "else_branch={ m = Size x; u = CastLike m h; return u }; Mul r h");
  }
  check_mentions(gradient_error("input x float32[2]; input z float32[2]; If bool[]:1 "
                                "then_branch={ return x } else_branch={ return z }"),
                 "unsupported...If node");
}

TEST_CASE("no gradient passes through a shape, an index or a comparison") {
  check_gradients(
      "input x float32[2,2]; d = Det x; s = Shape d; i = ArgMax x; c = Greater x d; "
      "f = CastLike c x; g = GatherElements x i; Mul f g");
}

// Statistics are float32 even in a float64 model, which is too coarse for its finite differences.
TEST_CASE("the statistics of a normalization have the gradients of their definitions") {
  const auto gradient = [](const std::string& statistics) {
    GraphBuilder g = graph_of("constant x float32[2,2,3]; constant w float32[3]~2; " + statistics +
                              "; t = Mul mean float32[2,2,1]; Mul t inverse");
    Session session(g.build({{"", g.gradients(g.value("y"), {g.value("x")})[0]}}));
    session.run();
    const Tensor found(session.output(0));
    return Floats(found.elements<float>().begin(), found.elements<float>().end());
  };
  const auto check = [&](const std::string& fused, const std::string& centered) {
    const Floats defined = gradient(
        "mean = ReduceMean x [-1]; d = " + centered +
        "; s = Mul d d; v = ReduceMean s [-1]; e = Add v 0.25; r = Sqrt e; inverse = Reciprocal r");
    Floats found = gradient(fused + " epsilon=0.25");
    CHECK_EQ(first_mismatch(found, Doubles(defined.begin(), defined.end()), {2e-5, 2e-5}), "");
  };
  check("n mean inverse = LayerNormalization x w", "Sub x mean");
  check("mean = ReduceMean x [-1]; n inverse = SimplifiedLayerNormalization x w", "Identity x");
  check("h = Mul x 0.5; n mean inverse = com.microsoft:SkipLayerNormalization h h w", "Sub x mean");
}

TEST_CASE("a gradient that is too small for half floats passes through them") {
  GraphBuilder g = graph_of(
      "constant small float32[]:0.00000095367431640625; input x float32[2]; a = Cast x to=10; "
      "b = Reshape a [1,2]; c = Cast b to=1; d = Mul c small; e = Cast d to=10; f = Transpose e; "
      "h = Cast f to=1; Mul h small");
  Session session(g.build({{"", g.gradients(g.value("y"), {g.value("x")})[0]}}));
  run(session, "float32[2]:1,2");
  CHECK_EQ(Tensor(session.output(0)).elements<float>()[1], 0x1p-40f);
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
