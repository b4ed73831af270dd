// Compiled once for each engine, whose name is FOURLANE_ENGINE.
#include "ops/registry.h"

namespace fourlane {

// Each is defined in the file of its family.
using Family = std::span<const Operator>();
namespace FOURLANE_ENGINE {
Family activation_operators;
Family arithmetic_operators;
Family attention_operators;
Family bitwise_operators;
Family block_gradient_operators;
Family block_product_operators;
Family block_table_operators;
Family cast_operators;
Family cast_parts_operators;
Family causal_conv_operators;
Family chain_operators;
Family col2im_operators;
Family containers_operators;
Family control_operators;
Family conv_gradient_operators;
Family conv_operators;
Family conv_transpose_operators;
Family crop_and_resize_operators;
Family cumulative_operators;
Family decoding_operators;
Family deform_conv_operators;
Family einsum_operators;
Family elimination_operators;
Family experts_operators;
Family forest_operators;
Family fused_attention_operators;
Family fused_product_operators;
Family gather_operators;
Family gradient_operators;
Family grid_sample_operators;
Family integer_product_operators;
Family key_operators;
Family linear_attention_operators;
Family logic_operators;
Family loss_operators;
Family map_operators;
Family matmul_operators;
Family movement_operators;
Family narrow_operators;
Family ngrams_operators;
Family normalization_operators;
Family normalizer_operators;
Family pack_operators;
Family pad_operators;
Family pooling_gradient_operators;
Family pooling_operators;
Family quantize_operators;
Family quantized_layer_operators;
Family random_operators;
Family ranking_operators;
Family rearrange_operators;
Family recurrent_operators;
Family reduce_operators;
Family regions_operators;
Family resize_operators;
Family rotary_embedding_operators;
Family rounded_product_operators;
Family scatter_operators;
Family selection_operators;
Family sequence_pool_operators;
Family shape_operators;
Family signal_operators;
Family softmax_operators;
Family stored_product_operators;
Family strings_operators;
Family suppression_operators;
Family svm_operators;
Family tokens_operators;
Family trigonometry_operators;
Family unique_operators;
Family unpacked_product_operators;
Family winograd_operators;
}  // namespace FOURLANE_ENGINE

const Registry& builtin_operators() {
  using namespace FOURLANE_ENGINE;
  static const Registry registry = [] {
    Registry all(Engine::FOURLANE_ENGINE);
    for (Family* family : {activation_operators,
                           arithmetic_operators,
                           attention_operators,
                           bitwise_operators,
                           cast_operators,
                           cast_parts_operators,
                           chain_operators,
                           containers_operators,
                           map_operators,
                           control_operators,
                           conv_operators,
                           conv_transpose_operators,
                           cumulative_operators,
                           crop_and_resize_operators,
                           decoding_operators,
                           elimination_operators,
                           einsum_operators,
                           fused_attention_operators,
                           gather_operators,
                           integer_product_operators,
                           logic_operators,
                           loss_operators,
                           matmul_operators,
                           movement_operators,
                           narrow_operators,
                           ngrams_operators,
                           normalizer_operators,
                           strings_operators,
                           tokens_operators,
                           normalization_operators,
                           pack_operators,
                           pad_operators,
                           pooling_operators,
                           quantize_operators,
                           random_operators,
                           ranking_operators,
                           rearrange_operators,
                           recurrent_operators,
                           reduce_operators,
                           regions_operators,
                           resize_operators,
                           grid_sample_operators,
                           deform_conv_operators,
                           col2im_operators,
                           scatter_operators,
                           selection_operators,
                           unique_operators,
                           unpacked_product_operators,
                           suppression_operators,
                           sequence_pool_operators,
                           shape_operators,
                           signal_operators,
                           softmax_operators,
                           linear_attention_operators,
                           causal_conv_operators,
                           experts_operators,
                           forest_operators,
                           key_operators,
                           svm_operators,
                           stored_product_operators,
                           rotary_embedding_operators,
                           trigonometry_operators,
                           rounded_product_operators,
                           winograd_operators,
                           block_gradient_operators,
                           block_product_operators,
                           block_table_operators,
                           quantized_layer_operators,
                           fused_product_operators,
                           gradient_operators,
                           conv_gradient_operators,
                           pooling_gradient_operators}) {
      all.add(family());
    }
    return all;
  }();
  return registry;
}

}  // namespace fourlane
