#include "tests/support/models.h"

namespace fourlane::test {
namespace {

void check_refused(std::string_view file, std::string_view parts) {
  check_mentions(error_of([&] { load_bytes(file); }), parts);
}

const char* const small_model = R"(
    input x float32[1,2,3] as [batch,2,3]
    c = Conv x float32[2,2,2] pads=[1,0]
    y = If bool[]:1 then_branch={ t = Relu c } else_branch={ e = Slice c [0] [2] [-1] })";

TEST_CASE("a file of another kind is named for what it is") {
  using namespace std::string_view_literals;
  check_refused("", "badModel...empty");
  check_refused("<!DOCTYPE html><html></html>", "badModel...HTML");
  check_refused("\n  <html>Not found</html>", "badModel...HTML");
  check_refused("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "badModel...Git LFS");
  check_refused(R"({"error": "no such model"})", "badModel...JSON");
  check_refused("Entry not found", "badModel...Entry not found");
  check_refused("\x1f\x8b\x08\0\0\0\0\0"sv, "badModel...gzip");
  check_refused("PK\x03\x04\x14\0\0\0"sv, "badModel...zip");
  check_refused("PK\x03\x04\0\0archive/data.pkl"sv, "badModel...PyTorch...torch.onnx.export");
  check_refused("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"sv, "badModel...PyTorch...torch.onnx.export");
  check_refused("\x80\x04\x95\0"sv, "badModel...pickle");
  check_refused("\x14\0\0\0ORTM\0\0"sv, "badModel....ort...Use the .onnx");
  check_refused("model.onnx" + std::string(247, '\0') + "ustar", "badModel...tar...Unpack");
  check_refused("<?xml version='1.0'?><Error>", "badModel...XML");
  check_refused("\xef\xbb\xbf\r\n\r\n<html>", "badModel...HTML");
  check_refused(std::string(5000, '\n').append("version https://git-lfs"), "badModel...Git LFS");
  check_refused("\xff\xfe\n\0<\0p\0>\0"sv, "badModel...HTML");
  check_refused("\xfe\xff\0{\0}"sv, "badModel...JSON");
  check_refused("\xef\xbb\xbf\n", "badModel...empty");
  check_refused("\x1c\0\0\0TFL3\0\0"sv, "badModel...TFLite");
  check_refused("\x08\x01\0\0\0\0\0\0{\"a\":{}}"sv, "badModel...safetensors");
}

TEST_CASE("a file cut short anywhere is refused as that") {
  const std::string file = write_onnx(small_model).bytes;
  for (size_t size = 1; size < file.size(); ++size) {
    CAPTURE(size);
    check_refused(file.substr(0, size), "badModel...cut short");
  }
}

TEST_CASE("a file with any one byte damaged runs or is refused, and never crashes") {
  const OnnxFile file = write_onnx(small_model);
  size_t refused = 0;
  for (size_t at = 0; at < file.bytes.size(); ++at) {
    for (const int flipped : {0x01, 0x02, 0x80}) {
      std::string damaged = file.bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ flipped);
      refused += "no error" != error_of([&] {
                   Session session(load_bytes(damaged));
                   session.set_input(0, file.feeds[0].view());
                   session.run();
                 });
    }
  }
  CHECK_GT(refused, file.bytes.size());
}

TEST_CASE("everything that is unsupported is listed once, at load") {
  const std::string error = error_of([] {
    load_text(R"(
        a = NoSuchOperator [1.0]
        b = NoSuchOperator a
        c = com.example:Custom b
        d = Relu c novelty=1
        e = Exp int32[1]:1
        f = If bool[]:1 then_branch={ t = InBranch d } else_branch={ return d }
        return f e)");
  });
  check_mentions(error,
                 "unsupported...NoSuchOperator...com.example.Custom...novelty...InBranch..."
                 "Exp with type int32");
  CHECK_EQ(error.find("NoSuchOperator"), error.rfind("NoSuchOperator"));
  check_fails("fourlane.MatMul [1.0] [1.0]", "unsupported...fourlane.MatMul");
}

TEST_CASE("nodes may come in any order, and those that nothing needs are ignored") {
  check_gives("y = Neg t; unused = NoSuchOperator t; t = Abs [-2]; return y", "int64[1]:-2");
  check_gives("input x float32[1]:3; constant c [4]; return x c x",
              "float32[1]:3 int64[1]:4 float32[1]:3");
}

TEST_CASE("a broken graph is refused with the name at fault") {
  check_fails("Neg ghost", R"(badModel...nothing defines "ghost")");
  check_fails("a = Neg b; b = Neg a", "badModel...depends on itself");
  check_fails("a = Neg [1]; a = Abs [1]", R"(badModel..."a" is defined twice)");
  check_fails("Add [1]", "badModel...Add...input 1 is missing");
  check_fails("Concat [1] [2]", R"(badAttribute..."axis" is missing)");
  check_fails("Concat [1] [2] axis=0.5", "badAttribute...must be an integer");
  check_fails("If bool[]:1 then_branch={ a = Neg [1] } else_branch={ b = Neg [1.0] }", "badType");
}

TEST_CASE("a long chain loads without recursion, and deep nesting is a limit") {
  std::string chain = "input v0 int64[]:1";
  for (int i = 0; i < 5001; ++i) {
    chain += "; v" + std::to_string(i + 1) + " = Neg v" + std::to_string(i);
  }
  Session session(load_text(chain));
  CHECK_EQ(run(session, "1"), "int64[]:-1");

  const auto nested = [](int depth) {
    std::string model = "return c";
    while (depth-- > 0)
      model.insert(0, "y = If c else_branch={ return c } then_branch={ ").append(" }");
    return "input c bool[]:1; " + model;
  };
  check_gives(nested(32), "bool[]:1");
  check_fails(nested(33), "limit...nested");
}

TEST_CASE("Constant takes each kind of value") {
  check_gives("Constant value=int8[1,2]:1,2", "int8[1,2]:1,2");
  check_gives("Constant value_float=0.5", "float32[]:0.5");
  check_gives("Constant value_ints=[1,2]", "int64[2]:1,2");
}

// A model whose output is an initializer of two elements, which `fields` hold.
std::string with_initializer(DataType type, const std::string& fields) {
  const std::string tensor = number_field(1, 2) + number_field(2, static_cast<uint64_t>(type)) +
                             bytes_field(8, "w") + fields;
  return bytes_field(7, bytes_field(5, tensor) + bytes_field(12, bytes_field(1, "w")));
}

TEST_CASE("a tensor of 4 bits is read packed, and its type has ONNX's number") {
  const std::string proto = number_field(1, 2) + number_field(2, 22) + bytes_field(9, "\xf1");
  const Tensor tensor = read_onnx_tensor(std::as_bytes(std::span(proto))).tensor;
  CHECK(tensor.type() == DataType::int4);
  CHECK_EQ(static_cast<int>(DataType::int4), 22);
  CHECK_EQ(static_cast<int>(DataType::uint4), 21);
  CHECK_EQ(unpacked(tensor).elements<int8_t>()[0], 1);
  CHECK_EQ(unpacked(tensor).elements<int8_t>()[1], -1);
}

TEST_CASE("a tensor may be stored in typed fields, but must fill its shape") {
  const auto read = [](DataType type, const std::string& fields) {
    Session session(load_bytes(with_initializer(type, fields)));
    return run(session);
  };
  CHECK_EQ(read(DataType::int8, number_field(5, -3) + number_field(5, 4)), "int8[2]:-3,4");
  CHECK_EQ(read(DataType::int64, bytes_field(7, "\x81\x01\x02")), "int64[2]:129,2");
  CHECK_EQ(read(DataType::float32, bytes_field(4, {"\0\0\x80\x3f\0\0\0\xc0", 8})),
           "float32[2]:1,-2");
  CHECK_EQ(read(DataType::boolean, bytes_field(9, {"\0\7", 2})), "bool[2]:0,1");
  check_refused(with_initializer(DataType::int8, bytes_field(9, "abc")),
                "badModel...does not fill");
  check_refused(with_initializer(DataType::int8, bytes_field(5, "abc")),
                "badModel...does not fill");
  check_refused(with_initializer(DataType::int8, number_field(1, uint64_t{1} << 32)), "limit");
}

TEST_CASE("a subgraph is refused on an operator that takes none") {
  check_fails("constant c [1]; Mod [1] [1] fmod={ return c }", "badAttribute...is a graph");
}

class Weights final : public ByteSource {
 public:
  uint64_t size() const override { return 4; }
  void read(uint64_t offset, size_t count, std::byte* to) override {
    for (size_t i = 0; i < count; ++i) to[i] = static_cast<std::byte>(10 + offset + i);
  }
};

TEST_CASE("external data is read from where the model says, inside its folder and its file") {
  const auto read = [](const std::string& file, const std::string& offset,
                       const std::string& length = "2") {
    const auto entry = [](const char* key, const std::string& value) {
      return bytes_field(13, bytes_field(1, key) + bytes_field(2, value));
    };
    const std::string model =
        with_initializer(DataType::int8, number_field(14, 1) + entry("location", file) +
                                             entry("offset", offset) + entry("length", length));
    Weights weights;
    std::string result;
    const std::string error = error_of([&] {
      Session session(load_bytes(model, {.external_data = [&](const std::string& name) {
                                   return name != "lost" ? &weights : nullptr;
                                 }}));
      result = run(session);
    });
    return result.empty() ? error : result;
  };
  CHECK_EQ(read("w..bin", "2"), "int8[2]:12,13");
  check_mentions(read("lost", "0"), "badModel...\"lost\"...external data");
  check_mentions(read("w", "3"), "badModel...byte 5...only 4");
  check_mentions(read("w", "-1"), "badModel...offset");
  check_mentions(read("w", "0", "3"), "badModel...3 bytes");
  for (const char* outside : {"", "../w", "a/../../w", "..\\w", "/w", ".//w", ".\\/w", "\\w", "C:w",
                              "https://example.com/w"}) {
    check_mentions(read(outside, "0"), "badModel...model's folder");
  }
}

TEST_CASE("a sparse initializer is filled in") {
  const auto read = [](const std::string& index_sizes, const std::string& indices,
                       DataType type = DataType::int64) {
    const std::string stored = number_field(2, static_cast<uint64_t>(type)) +
                               bytes_field(type == DataType::int64 ? 7 : 9, indices);
    const std::string values =
        number_field(1, 1) + number_field(2, 3) + bytes_field(8, "w") + bytes_field(9, "\7");
    const std::string sparse = bytes_field(1, values) +
                               bytes_field(2, bytes_field(1, index_sizes) + stored) +
                               bytes_field(3, "\2\3");
    Session session(
        load_bytes(bytes_field(7, bytes_field(15, sparse) + bytes_field(12, bytes_field(1, "w")))));
    return run(session);
  };
  CHECK_EQ(read("\1", "\4"), "int8[2,3]:0,0,0,0,7,0");
  CHECK_EQ(read("\1\2", "\1\2"), "int8[2,3]:0,0,0,0,0,7");
  check_mentions(error_of([&] { read("\1\2", "\1\3"); }), "badModel...index 3");
  CHECK_EQ(read("\1\2", "\1\2", DataType::int8), "int8[2,3]:0,0,0,0,0,7");
  check_mentions(error_of([&] { read("\1", "\4\1", DataType::int16); }), "badModel...index 260");
  check_mentions(error_of([&] { read("\1", "\xff", DataType::int8); }), "badModel...index -1");
  check_mentions(error_of([&] { read("\1", "\1", DataType::boolean); }), "badModel...integer");
}

}  // namespace
}  // namespace fourlane::test
