// The shapes that a GraphBuilder reports, held to those of a run. tests/graph/shapes.test.mjs does
// the same for each method in JavaScript.
#include <algorithm>

#include "onnx/translate.h"
#include "tests/support/gradients.h"

namespace fourlane::test {
namespace {

// In these models, each tensor with an N in its shape is an input, and N is its batch size.
const std::string quantization = " 0.1 uint8[]:3";
const std::string images = " float32[N,4,3,2]";
const std::string bytes = " uint8[N,4,3,2]" + quantization;
const std::string per_channel = " float32[4] float32[4]";
const std::string ids = "ids = Cast float32[N,3] to=6; ";

const std::string one_leaf =
    " float32[N,3] nodes_modes=(LEAF) nodes_treeids=[0] nodes_nodeids=[0] nodes_featureids=[0] "
    "nodes_values=[0.0] nodes_truenodeids=[0] nodes_falsenodeids=[0]";
const std::string two_vectors =
    " float32[N,1] support_vectors=[1.0,2] coefficients=[1.0,2] rho=[1.0]";

const std::vector<std::string> decomposed = {
    "ai.onnx.ml:ArrayFeatureExtractor float32[N,3] [2,0]",
    "ai.onnx.ml:Binarizer" + images,
    "x = Cast float32[N,3] to=7; ai.onnx.ml:CategoryMapper x cats_int64s=[1] cats_strings=(one)",
    "ai.onnx.ml:FeatureVectorizer float32[N,3] float32[N,1] inputdimensions=[2,2]",
    "ai.onnx.ml:Imputer float32[N,2] imputed_value_floats=[1.0,2]",
    "ai.onnx.ml:LabelEncoder float32[N] keys_floats=[1.0] values_int64s=[1]",
    "y p = ai.onnx.ml:LinearClassifier float32[N,1] coefficients=[1.0,2] classlabels_ints=[0,1]",
    "ai.onnx.ml:LinearRegressor float32[N,2] coefficients=[1.0,2]",
    "ai.onnx.ml:Normalizer float32[N,3]",
    "ai.onnx.ml:OneHotEncoder float32[N,3] cats_int64s=[0,1]",
    "y p = ai.onnx.ml:SVMClassifier" + two_vectors +
        " vectors_per_class=[1,1] classlabels_ints=[0,1]",
    "ai.onnx.ml:SVMRegressor" + two_vectors + " n_supports=2 kernel_type=RBF",
    "ai.onnx.ml:Scaler float32[N,2] scale=[1.0,2] offset=[1.0]",
    "ai.onnx.ml:TreeEnsemble float32[N,3] n_targets=2 tree_roots=[0] nodes_modes=uint8[1]:0 "
    "nodes_featureids=[0] nodes_splits=float32[1] nodes_truenodeids=[0] nodes_trueleafs=[1] "
    "nodes_falsenodeids=[0] nodes_falseleafs=[1] leaf_targetids=[0] leaf_weights=float32[1]",
    "y p = ai.onnx.ml:TreeEnsembleClassifier" + one_leaf + " classlabels_int64s=[0,1,2]",
    "ai.onnx.ml:TreeEnsembleRegressor" + one_leaf + " n_targets=2",
    "Gemm float32[N,3] float32[3,4] float32[4]",
    "Gemm float32[N,3] float32[3,4] float32[N,4]",
    "Gemm float32[N,3] float32[4,3] float32[N,1] transB=1 alpha=2.0 beta=0.5",
    "Gemm float32[3,N] float32[3,4] float32[1] transA=1",
    "input b float32[3,4] as [3,4]; input c float32[4] as [4]; Gemm float32[N,3] b c",
    "BatchNormalization" + images + per_channel + per_channel,
    "y m v = BatchNormalization" + images + per_channel + per_channel + " training_mode=1",
    "InstanceNormalization" + images + per_channel,
    "opset 21; GroupNormalization" + images + per_channel + " num_groups=2",
    "opset 18; GroupNormalization" + images + " float32[2] float32[2] num_groups=2",
    "LRN" + images + " size=3",
    "LpPool" + images + " kernel_shape=[2,2]",
    "RMSNormalization" + images + " float32[2]",
    "y d = SimplifiedLayerNormalization" + images + " float32[2]",
    "y m d = LayerNormalization float64[N,3,2] float64[3,2] axis=1",
    "Softmax float64[N,3]",
    "opset 11; LogSoftmax float64[N,3,2]",
    ids + "y p = SoftmaxCrossEntropyLoss float64[N,4,3] ids float64[4] reduction=none",
    ids + "NegativeLogLikelihoodLoss float64[N,4,3] ids",
    ids + "BitwiseNot ids",
    ids + "Scatter float32[N,4] ids float32[N,3] axis=1",
    "CastLike" + images + " 1",
    "Constant value_ints=[1,2,3]",
    "Mean" + images + " float32[2]",
    "y mask = Dropout" + images,
    "y mask = Dropout" + images + " 0.5 bool[]:1",
    "Multinomial float32[N,3] sample_size=4",
    "RandomNormal shape=[2,3]",
    "RandomUniform shape=[2,3]",
    "opset 6; PRelu" + images + " float32[4]",
    "com.microsoft:BiasGelu" + images + " float32[2]",
    "com.microsoft:FusedConv" + images + " float32[2,4,2,2] activation=Relu",
    "com.microsoft:FusedMatMul" + images + " float32[3,6] transA=1",
    "y m d s = com.microsoft:SkipLayerNormalization float32[N,3,4] float32[N,3,4] float32[4]",
    "y m d s = com.microsoft:SkipSimplifiedLayerNormalization float32[N,3,4] float32[N,3,4] "
    "float32[4]",
    "y d = com.microsoft:SimplifiedLayerNormalization" + images + " float32[2]",
    "y p = com.microsoft:Attention float32[N,3,4] float32[4,12] float32[12] num_heads=2",
    ids + "y m s = com.microsoft:EmbedLayerNormalization ids _ float32[9,4] float32[8,4] _" +
        per_channel,
    ids +
        "y m = com.microsoft:QEmbedLayerNormalization ids _ uint8[9,4] uint8[8,4] _ uint8[4] "
        "uint8[4] _ 0.1 0.1 _ 0.1 0.1",
    "com.microsoft:QuantizeLinear" + images + quantization,
    "com.microsoft:DequantizeLinear" + bytes,
    "com.microsoft:DynamicQuantizeMatMul float32[N,3] int8[3,4] 0.1",
    "com.microsoft:MatMulIntegerToFloat uint8[N,3] int8[3,4] 0.1 0.1",
    "com.microsoft:MatMulNBits float32[N,16] uint8[4,1,8] float32[4] K=16 N=4 block_size=16",
    "y h c = com.microsoft:DynamicQuantizeLSTM float32[3,N,4] int8[1,4,8] int8[1,2,8] _ _ _ _ _ "
    "[0.1] int8[1]:0 [0.1] int8[1]:0 hidden_size=2",
    "com.microsoft:QAttention uint8[N,3,4] int8[4,12] float32[12] 0.1 0.1 num_heads=2",
    "ai.onnx.preview:FlexAttention float32[N,4,3,2] float32[N,2,6,2] float32[N,2,6,8]",
    "ai.onnx.preview:FlexAttention float32[N,4,3,2] float32[N,2,6,2] float32[N,2,6,8] "
    "score_mod={ takes s; t = Tanh s; return t }",
    "com.microsoft:DecoderMaskedMultiHeadAttention float32[N,1,4] float32[N,2,3,2] "
    "float32[N,2,3,2] num_heads=2",
    "com.microsoft:MRotaryEmbedding float32[N,2,1,4] int64[3,1,1]:0,1,2 float32[3,2] float32[3,2] "
    "mrope_section=[1,1,0]",
    "com.microsoft:QGemm uint8[N,3]" + quantization + " uint8[3,4]" + quantization,
    "com.microsoft:QLinearAdd" + bytes + bytes + quantization,
    "com.microsoft:QLinearMul" + bytes + bytes + quantization,
    "com.microsoft:QLinearWhere bool[2]:0,1" + bytes + bytes + quantization,
    "com.microsoft:QLinearConcat" + quantization + bytes + bytes + " axis=1",
    "com.microsoft:QLinearAveragePool" + bytes + quantization + " kernel_shape=[2,2]",
    "com.microsoft:QLinearGlobalAveragePool" + bytes + quantization + " channels_last=1",
    "com.microsoft:QLinearLeakyRelu" + bytes + quantization,
    "com.microsoft:QLinearSigmoid" + bytes + quantization,
    "com.microsoft:QLinearSoftmax" + bytes + quantization + " opset=13",
};

const std::string streams = " float32[N,3,2,4]";
const std::string optimizer_step = " 0.1 2 float32[N,3] float32[N,3] float32[N,3]";

const std::vector<std::string> rarely_used = {
    "Crop" + images + " border=[1,1,0,1]",
    "Crop" + images + " border=[0,1,0,0] scale=[2,1]",
    "DynamicSlice" + images + " [1] [3] [1]",
    "ImageScaler" + images + " bias=[1.0,2.0,3.0,4.0]",
    "x h = ai.onnx.preview.training:Adagrad" + optimizer_step,
    "x v h = ai.onnx.preview.training:Adam" + optimizer_step + " float32[N,3]",
    "x v = ai.onnx.preview.training:Momentum" + optimizer_step +
        " alpha=0.9 beta=1.0 mode=nesterov norm_coefficient=0.0",
    "com.microsoft:CDist float32[N,3] float32[4,3]",
    "com.microsoft:ConvTransposeWithDynamicPads" + images + " float32[4,2,2,2] [1,0,0,1]",
    "com.microsoft:ExpandDims" + images + " int32[]:-1",
    "com.microsoft:FusedGemm float32[N,3] float32[3,4] activation=Relu",
    "com.microsoft:GatherND float32[N,3] int64[2,1]:0,1",
    "com.microsoft:GridSample" + images + " float32[N,3,3,2]",
    "a = Cast float32[N,1] to=5; com.microsoft:MatMulInteger16 a int16[1,2]:3,4",
    "com.microsoft:MaxpoolWithMask float32[N,2,3] int32[1,1,3]:1,1,0 kernel_shape=[2]",
    "com.microsoft:NhwcMaxPool uint8[N,4,4,3] kernel_shape=[2,2]",
    "com.microsoft:Pad float32[N,3] [0,1,0,2]",
    "com.microsoft:QLinearConv" + bytes + " uint8[3,2,2,2]" + quantization + quantization +
        " channels_last=1",
    "com.microsoft:Range 1 5",
    "com.microsoft:TransposeMatMul" + images + " float32[3,6] transA=1",
    ids + "com.microsoft:WordConvEmbedding ids float32[4,1,2,3] float32[4] float32[9,3]",
    "com.microsoft:BranchwiseRMSNorm float32[N,8] float32[4] num_branches=2",
    "com.microsoft:EngramGate" + streams + streams + " float32[N,3,4] float32[2,4] float32[2,4]",
    "com.microsoft:GatedAdd float32[N,4] float32[N,4] float32[N,1]",
    "com.microsoft:GatedRMSNorm float32[N,8] float32[4] float32[N,8]",
    "com.microsoft:HyperConnectionPreMix" + streams + " float32[N,3,2]",
    "com.microsoft:HyperConnectionPostMix" + streams + " float32[N,3,4] float32[N,3,2]",
    "com.microsoft:LinearAttentionGate float32[N,4]" + per_channel,
};

constexpr const char* with_one_input =
    "Affine MemcpyFromHost MemcpyToHost ParametricSoftplus Scale ScaledTanh com.microsoft:SampleOp "
    "com.microsoft:ScaledSiLU com.microsoft:Trilu "
    "Bernoulli Celu Elu GlobalAveragePool GlobalLpPool GlobalMaxPool Identity IsInf "
    "LpNormalization MeanVarianceNormalization Mish RandomNormalLike RandomUniformLike Shrink "
    "Softsign ThresholdedRelu com.microsoft:FastGelu com.microsoft:Gelu com.microsoft:QuickGelu";
constexpr const char* reductions = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare";

std::vector<std::string> all_decomposed() {
  std::vector<std::string> models = decomposed;
  models.insert(models.end(), rarely_used.begin(), rarely_used.end());
  for (const std::string& name : split(with_one_input, " ")) models.push_back(name + images);
  for (const std::string& name : split(reductions, " "))
    models.push_back(name + " float32[N,4,3] [1] keepdims=0");
  return models;
}

// Makes the inputs: they are declared with `declared` for N, and fed with `size`.
std::string with_batch(const std::string& model, const char* declared, const char* size) {
  std::string inputs;
  std::string rest;
  size_t count = 0;
  for (const std::string& word : split(model, " ")) {
    const size_t start = word.find('[');
    const size_t batch = word.find('N', start);
    if (batch == word.npos) {
      rest.append(word).append(" ");
      continue;
    }
    const std::string name = "input" + std::to_string(count++);
    const std::string tensor = word.substr(0, word.find(']') + 1);
    inputs.append("input ").append(name).append(" ");
    inputs.append(std::string(tensor).replace(batch, 1, size)).append(" as ");
    inputs.append(tensor.substr(start).replace(batch - start, 1, declared)).append("; ");
    rest.append(name).append(word, tensor.size()).append(" ");
  }
  return inputs + rest;
}

struct Result {
  std::string name;
  Shape shape;
};

std::vector<Result> results_of(const std::string& model) {
  const OnnxFile file = write_onnx(model);
  const Model loaded = load_bytes(file.bytes);
  Session session(loaded);
  for (size_t i = 0; i < file.feeds.size(); ++i) session.set_input(i, file.feeds[i].view());
  session.run();
  std::vector<Result> results;
  results.reserve(session.output_count());
  for (size_t i = 0; i < session.output_count(); ++i)
    results.push_back({loaded.outputs()[i].name, session.output(i).shape});
  return results;
}

std::string text_of(const Port& port) { return port.shape ? describe(*port.shape) : "any rank"; }

std::string shape_in(const std::string& model, const std::string& name = "y") {
  const GraphBuilder g = graph_of(model);
  return text_of(g.describe(g.value(name)));
}

// With a fixed batch, every size must be known. With a free one, just those that do not follow it.
void check_shapes(const std::string& model) {
  INFO(model);
  const std::string fixed = with_batch(model, "5", "5");
  const std::vector<Result> five = results_of(fixed);
  const std::vector<Result> seven = results_of(with_batch(model, "7", "7"));
  const GraphBuilder free = graph_of(with_batch(model, "batch", "5"));
  for (size_t i = 0; i < five.size(); ++i) {
    const auto& [name, shape] = five[i];
    std::vector<Dimension> expected(shape.begin(), shape.end());
    CHECK_EQ(shape_in(fixed, name), describe(expected));
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != seven[i].shape[axis]) expected[axis] = "batch";
    }
    Port found = free.describe(free.value(name));
    for (size_t axis = 0; found.shape && axis < found.shape->size(); ++axis) {
      // A size that is free may have lost its name, as by broadcasting.
      Dimension& size = (*found.shape)[axis];
      if (!size.size && size.name.empty()) size = "batch";
    }
    CHECK_EQ(text_of(found), describe(expected));
  }
}

TEST_CASE("the builder knows the shapes of operators that are decomposed") {
  for (const std::string& model : all_decomposed()) check_shapes(model);
}

TEST_CASE("every operator that is decomposed has a case of its shapes") {
  // The data decides the shapes of these.
  std::string met = "ai.onnx.ml.CastMap com.microsoft.Unique Compress If Loop Scan SequenceMap";
  for (const std::string& model : all_decomposed()) met.append(" ").append(model);
  std::ranges::replace(met, ':', '.');
  for (const onnx::Lowering* lowering : onnx::lowerings()) {
    const std::string name = lowering->op_type;
    CAPTURE(name);
    // No file can hold the engine's own, so tests/graph/shapes.test.mjs has their methods.
    CHECK((name.find("fourlane.") != name.npos || is_among(met, name)));
  }
}

TEST_CASE("the builder follows shapes that other nodes compute") {
  const std::string sizes = "s = Shape float32[N,6,2]; ";
  check_shapes(sizes + "ConstantOfShape s");
  check_shapes(sizes + "Expand float32[3,1,1,2] s");
  check_shapes(sizes +
               "n = Gather s 0; l = Unsqueeze n [0]; t = Concat l [4,3] axis=0; "
               "Reshape float32[N,12] t");
  check_shapes(sizes +
               "c = Slice s [1] [2]; h = Div c [2]; t = Concat [-1] h [4] axis=0; "
               "Reshape float32[N,12] t");
  check_shapes(sizes + "a b = Split s [1,2]; Tile float32[N,2] b");
  CHECK_EQ(shape_in("input x float32[2,3] as [2,3]; n = Size x; Range 0 n 1"), "6");
  CHECK_EQ(shape_in("input x float32[6] as any; Reshape x [2,-1,3]"), "2, ?, 3");
}

TEST_CASE("a size that a run may change is never reported as fixed") {
  const std::string free = "input x float32[7] as [n]; s = Shape x; ";
  CHECK_EQ(shape_in(free + "t = Concat s [5,-1] axis=0; Reshape float32[35] t"), "n, 5, ?");
  CHECK_EQ(shape_in(free + "t = Max s [1000000]; ConstantOfShape t"), "?");
  CHECK_EQ(shape_in(free + "Slice float32[9] [0] s"), "?");
  CHECK_EQ(shape_in(free + "input z float32[1] as [m]; Expand z s"), "?");
  CHECK_EQ(shape_in("input s int64[2]:4,3 as [2]; Expand float32[1,3] s"), "?, 3");
  // A trainer may change w.
  CHECK_EQ(shape_in("constant w [2.0]; s = Cast w to=7; ConstantOfShape s"), "?");
}

TEST_CASE("each method of the builder gives a value of known shape") {
  GraphBuilder g;
  const auto shape_of = [&](GraphBuilder::Value value) { return text_of(g.describe(value)); };
  const auto a = g.input("a", DataType::float32, {{2, 3}});
  const auto b = g.parameter("b", {3, 4}, {});
  const auto c = g.parameter("c", parse_tensor("float32[2,4]"));
  const auto y = g.op("Gemm", {a, b, c});
  CHECK_EQ(shape_of(y), "2, 4");
  CHECK_EQ(shape_of(g.value("b")), "3, 4");
  CHECK_EQ(shape_of(g.constant(parse_tensor("float32[5,1]"))), "5, 1");
  CHECK_EQ(shape_of(g.op("Split", {y}, {{"axis", 1}}, 2)[1]), "2, 2");
  CHECK_EQ(shape_of(g.gradients(y, {a}, c)[0]), "2, 3");
  CHECK_EQ(text_of(g.build({{"y", y}}).outputs()[0]), "2, 4");
  const auto too_large = g.constant(parse_tensor("float32[5,2,4]"));
  check_mentions(error_of([&] { g.op("Gemm", {a, b, too_large}); }), "badShape...Gemm node");
}

}  // namespace
}  // namespace fourlane::test
