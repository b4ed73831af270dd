#include "tests/support/models.h"

namespace fourlane::test {
namespace {

TEST_CASE("a sequence holds tensors of different shapes") {
  const std::string three =
      "a = SequenceConstruct [1] [2,3]; s = SequenceInsert a int64[1,1]:4 -1; ";
  check_gives(three + "n = SequenceLength s; x = SequenceAt s 1; z = SequenceAt s -1; return n x z",
              "int64[]:3 int64[1,1]:4 int64[2]:2,3");
  check_gives(three + "t = SequenceErase s 1; ConcatFromSequence t axis=0", "int64[3]:1,2,3");
  check_fails(three + "SequenceAt s 3", "badIndex...position 3...length 3");
  check_fails(three + "ConcatFromSequence s axis=0", "badShape");
  check_fails("s = SequenceEmpty; t = SequenceErase s; SequenceLength t", "badIndex");
}

TEST_CASE("SplitToSequence takes no size, one, or a list") {
  check_gives(
      "s = SplitToSequence int8[2,2]:1,2,3,4 axis=1 keepdims=0; ConcatFromSequence s axis=0 "
      "new_axis=1",
      "int8[2,2]:1,3,2,4");
  check_gives("s = SplitToSequence [1,2,3,4,5] 2; SequenceAt s 2", "int64[1]:5");
  check_gives("s = SplitToSequence [1,2,3] [0,3]; SequenceAt s 0", "int64[0]");
  check_fails("s = SplitToSequence [1,2,3] [1,1]; SequenceLength s", "badShape...add up to 3");
}

TEST_CASE("sequences pass through loops, branches and SequenceMap") {
  check_gives(
      "e = SequenceEmpty dtype=7; s = Loop 4 _ e body={ takes i c a; r = Range 0 i 1; b = "
      "SequenceInsert a r; return c b }; ConcatFromSequence s axis=0",
      "int64[6]:0,0,1,0,1,2");
  check_gives(
      "s = If bool[]:0 then_branch={ a = SequenceConstruct [1] } else_branch={ b = "
      "SequenceConstruct [2] [3] }; SequenceLength s",
      "int64[]:2");
  check_gives(
      "s = SequenceConstruct [1] [2,3]; t = SequenceMap s 10 body={ takes x k; m = Mul x k; f = "
      "Cast m to=1 }; ConcatFromSequence t axis=0",
      "float32[3]:10,20,30");
}

TEST_CASE("an optional gives back its tensor or its sequence") {
  check_gives("o = Optional [1,2]; h = OptionalHasElement o; x = OptionalGetElement o; return h x",
              "bool[]:1 int64[2]:1,2");
  check_gives(
      "s = SequenceConstruct [1] [2]; o = Optional s; t = OptionalGetElement o; SequenceAt t 1",
      "int64[1]:2");
  check_gives("o = Optional type=[7]; OptionalHasElement o", "bool[]:0");
  check_fails("o = Optional type=[7]; OptionalGetElement o", "badInput...empty");
}

TEST_CASE("a container is never taken for a tensor") {
  check_fails("s = SequenceConstruct [1]; Neg s", "badType...must be a tensor, but is a sequence");
  check_fails("SequenceLength [1]", "badType...must be a sequence, but is a tensor");
  check_fails(
      "s = SequenceConstruct [1]; t = Loop 1 _ s body={ takes i c a; x = SequenceAt a 0; return c "
      "x }; SequenceLength t",
      "badType...a sequence...a tensor");
}

TEST_CASE("a sequence that is changed can still be read as it was") {
  check_gives(
      "input x int64[1]:1; a = SequenceConstruct x; b = SequenceInsert a [2]; c = SequenceInsert b "
      "[3] 0; d = SequenceErase b 0; u = ConcatFromSequence c axis=0; v = ConcatFromSequence d "
      "axis=0; w = ConcatFromSequence b axis=0; return u v w",
      "int64[3]:3,1,2 int64[1]:2 int64[2]:1,2");
}

TEST_CASE("parts are cut and joined along any axis") {
  const std::string parts = "s = SplitToSequence int16[2,3]:1,2,3,4,5,6 [1,0,2] axis=1; ";
  check_gives(parts + "SequenceAt s int32[]:-1", "int16[2,2]:2,3,5,6");
  check_gives(parts + "ConcatFromSequence s axis=-1", "int16[2,3]:1,2,3,4,5,6");
  check_fails(parts + "ConcatFromSequence s axis=1 new_axis=1", "badShape...input 1 differs");
  check_gives("s = SequenceConstruct [1,2] [3,4]; ConcatFromSequence s axis=-1 new_axis=1",
              "int64[2,2]:1,3,2,4");
  check_gives("s = SplitToSequence int8[0,2] axis=1; ConcatFromSequence s axis=0", "int8[0,1]");
  check_fails("s = SplitToSequence int8[0,2]; ConcatFromSequence s axis=0", "badShape...empty");
  check_fails("s = SequenceConstruct [1]; t = SequenceInsert s [2] 2; SequenceLength t",
              "badIndex...position 2...length 1");
}

TEST_CASE("a loop inserts and erases at any position, as a list does") {
  // Iteration i inserts i % 5 copies of i, or erases a part.
  Session session(load_text(R"(
      input count 0; input inserts bool[1]:1; input positions int64[1]:0
      e = SequenceEmpty dtype=7
      s = Loop count _ e body={
        takes i c a
        adds = Gather inserts i; at = Gather positions i
        b = If adds then_branch={
          n = Mod i [5]; part = Expand i n; longer = SequenceInsert a part at
        } else_branch={ shorter = SequenceErase a at }
        return c b }
      ConcatFromSequence s axis=0)"));
  enum Place : uint8_t { front, back, anywhere };
  constexpr size_t count = 400;
  for (const Place inserted : {front, back, anywhere}) {
    for (const Place erased : {front, back, anywhere}) {
      std::vector<size_t> list;
      std::string inserts = "bool[400]";
      std::string positions = "int64[400]";
      for (size_t i = 0; i < count; ++i) {
        const bool adds = i < 60 || i % (i < 300 ? 2 : 4) != 0;
        const size_t choices = list.size() + (adds ? 1 : 0);
        const Place place = adds ? inserted : erased;
        const size_t at = place == front ? 0 : place == back ? choices - 1 : i * i % choices;
        const auto position = list.begin() + static_cast<ptrdiff_t>(at);
        adds ? list.insert(position, i) : list.erase(position);
        inserts += (i == 0 ? ":" : ",") + std::to_string(adds ? 1 : 0);
        positions += (i == 0 ? ":" : ",") + std::to_string(at);
      }
      std::string elements;
      size_t length = 0;
      for (const size_t i : list) {
        for (size_t k = 0; k < i % 5; ++k)
          elements += (length++ == 0 ? ":" : ",") + std::to_string(i);
      }
      CHECK_EQ(run(session, std::string("400 ").append(inserts).append(" ").append(positions)),
               "int64[" + std::to_string(length) + "]" + elements);
    }
  }
}

}  // namespace
}  // namespace fourlane::test
