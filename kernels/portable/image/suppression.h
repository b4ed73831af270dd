// Non-maximum suppression: of boxes that overlap, only the one with the best score stays.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fourlane::kernels::portable {

// Selects among the boxes of one image, for one class after another.
class Suppressor {
 public:
  // A box is two corners, or a centre and a size. `scratch` is aligned for uint64.
  Suppressor(const float* boxes, size_t count, bool is_centered, float iou_threshold,
             void* scratch);
  static uint64_t scratch_words(size_t count);

  // Writes the positions of up to `most` boxes that stay, the best first, and returns how many they
  // are. Of equal scores the first is the better, and NaN is the best. `score_threshold` may be
  // null.
  size_t select(const float* scores, const float* score_threshold, size_t most, uint32_t* selected);

  struct Box;

 private:
  static constexpr size_t max_levels = 16;

  Box box_at(size_t position) const;
  void order_by_place(uint64_t* keys, size_t count, size_t room);
  void start_tree();
  void add_to_tree(size_t position);
  bool tree_suppresses(const Box& box, size_t level, size_t group) const;

  const float* boxes_;
  size_t count_;
  bool is_centered_;
  float iou_threshold_;

  uint64_t *candidates_, *by_place_;
  uint32_t* pivots_;
  // Boxes lie in groups of four, one in each lane. The first boxes to stay are in a list.
  float* list_;
  // Once they are many, they move to a tree, where neighbours share a group. Each box of the image
  // has a leaf, which is empty unless the box stays. Box i of a higher level bounds group i of the
  // level below.
  float* levels_[max_levels] = {};
  size_t top_level_ = 0;
  uint32_t* leaves_;
  bool has_leaves_ = false;
};

}  // namespace fourlane::kernels::portable
