#include "onnx/file_kind.h"

#include <algorithm>

#include "base/fail.h"

namespace fourlane::onnx {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* description;
};

constexpr Signature binary_signatures[] = {
    {0, "\x1f\x8b", "gzip data. Unpack it, or serve it with Content-Encoding: gzip"},
    {0, "PK\x03\x04", "a zip archive or a PyTorch checkpoint. Unpack it, or export it to ONNX"},
    {0, "GGUF", "a GGUF model. Export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 (Keras) model. Convert it to ONNX"},
    {4, "TFL3", "a TFLite model. Convert it to ONNX"},
    {4, "ORTM", "a model in onnxruntime's own .ort format. Use the .onnx file that it came from"},
    // After the high bytes of the header's length.
    {4,
     {"\0\0\0\0{", 5},
     "a safetensors file, which has weights but no graph. Export the model to ONNX"},
};

constexpr Signature text_signatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer. Run `git lfs pull` to get the model itself"},
    {0, "<", "an HTML page. Check that the URL leads to the file itself"},
    {0, "{", "JSON. Check that the URL or the path leads to the .onnx file"},
};

template <size_t Count>
void refuse_if_any(const Signature (&signatures)[Count], std::string_view start) {
  for (const Signature& signature : signatures) {
    if (start.substr(std::min(signature.offset, start.size())).starts_with(signature.bytes)) {
      fail(ErrorCode::bad_model, "the file is not an ONNX model: it looks like {}",
           signature.description);
    }
  }
}

}  // namespace

void refuse_other_kind_of_file(File& file) {
  if (file.size() == 0) fail(ErrorCode::bad_model, "the file is empty");
  const std::string head = file.text({0, std::min<uint64_t>(file.size(), 1024)});
  std::string_view start = head;
  refuse_if_any(binary_signatures, start);

  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.size(), start.find_first_not_of(" \t\r\n")));
  const auto is_text = [](char c) { return static_cast<uint8_t>(c) >= '\t'; };
  if (!std::all_of(head.begin(), head.end(), is_text)) return;
  refuse_if_any(text_signatures, start);
  fail(ErrorCode::bad_model, "the file is not an ONNX model: it is text that starts with {}",
       Quoted{start.substr(0, std::min<size_t>(60, start.find('\n')))});
}

}  // namespace fourlane::onnx
