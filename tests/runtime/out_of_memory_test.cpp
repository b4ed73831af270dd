// Under AddressSanitizer these also show that a failure leaks nothing.
#include "tests/support/allocations.h"
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

const char* const model_text = R"(
    input x float32[1,2,5]
    c = Conv x float32[3,2,2]
    go = Greater 1.0 0.0
    r = If go then_branch={ t = Relu c } else_branch={ e = Neg c }
    last all = Loop 3 _ r body={ takes i d a; b = Softmax a; return d b b }
    where = NonZero r
    return last all where)";

// Fails each allocation of `work` in turn, and calls `check` afterwards. Returns their count.
template <class Work, class Check>
size_t fail_each_allocation(Work work, Check check) {
  for (size_t calls = 0;; ++calls) {
    try {
      work(calls);
      fail_allocation_after(SIZE_MAX);
      return calls;
    } catch (const std::bad_alloc&) {
      check();
    }
  }
}

TEST_CASE("a load survives the failure of any allocation") {
  const OnnxFile file = write_onnx(model_text);
  Session before(load_bytes(file.bytes));
  const size_t failures = fail_each_allocation(
      [&](size_t calls) {
        fail_allocation_after(calls);
        load_bytes(file.bytes);
      },
      [] {});
  CHECK_GT(failures, 100);
  Session after(load_bytes(file.bytes));
  CHECK_EQ(run(after, "float32[1,2,5]"), run(before, "float32[1,2,5]"));
}

TEST_CASE("a session works after the failure of any allocation in a run") {
  const Model model = load_text(model_text);
  Session session(model);
  const std::string expected = run(session, "float32[1,2,5]");
  const Tensor other = parse_tensor("float32[2,2,7]");
  const size_t failures = fail_each_allocation(
      [&](size_t calls) {
        session = Session(model);
        run(session, "float32[1,2,5]");
        session.set_input(0, other.view());
        fail_allocation_after(calls);
        session.run();
      },
      [&] { CHECK_EQ(run(session, "float32[1,2,5]"), expected); });
  CHECK_GT(failures, 20);
}

}  // namespace
}  // namespace fourlane::test
