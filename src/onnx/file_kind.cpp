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

constexpr const char* archive = "a tar, bzip2, xz or Zstandard archive. Unpack it";

constexpr Signature binary_signatures[] = {
    {0, "\x1f\x8b", "gzip data. Unpack it, or serve it with Content-Encoding: gzip"},
    {0, "PK\x03\x04", "a zip archive. Unpack it"},
    // The pickled number that starts the format from before PyTorch 1.6.
    {2, "\x8a\x0a\x6c\xfc", "a PyTorch checkpoint. Export the model with torch.onnx.export"},
    {0, "\x80\x02", "a Python pickle. Export the model to ONNX"},
    {0, "\x80\x04", "a Python pickle. Export the model to ONNX"},
    {0, "\x80\x05", "a Python pickle. Export the model to ONNX"},
    {257, "ustar", archive},
    {0, "BZh", archive},
    {1, "7zXZ", archive},
    {0, "\x28\xb5\x2f\xfd", archive},
    {1, "NUMPY", "a NumPy array. Pass the .onnx file instead"},
    {0, {"\0asm", 4}, "a WebAssembly module. Pass the .onnx file instead"},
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
    {0, "<?xml", "XML or an HTML page, such as a server's error. Check the URL, and its access"},
    {0, "<", "an HTML page. Check that the URL leads to the file itself"},
    {0, "{", "JSON. Check that the URL or the path leads to the .onnx file"},
};

[[noreturn]] void refuse(const char* description) {
  fail(ErrorCode::bad_model, "the file is not an ONNX model: it looks like {}", description);
}

template <size_t Count>
void refuse_if_any(const Signature (&signatures)[Count], std::string_view start) {
  for (const Signature& signature : signatures) {
    if (start.substr(std::min(signature.offset, start.size())).starts_with(signature.bytes))
      refuse(signature.description);
  }
}

}  // namespace

void refuse_other_kind_of_file(File& file) {
  if (file.size() == 0) fail(ErrorCode::bad_model, "the file is empty");
  std::string head = file.text({0, std::min<uint64_t>(file.size(), 16384)});
  if (head.starts_with("PK") && head.find("data.pkl") != head.npos)
    refuse("a zip archive that is a PyTorch checkpoint. Export the model with torch.onnx.export");
  refuse_if_any(binary_signatures, head);

  // In UTF-16, every other byte of such text is 0.
  const bool is_wide = head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
  if (is_wide) std::erase(head, '\0');
  std::string_view start = head;
  start.remove_prefix(is_wide ? 2 : start.starts_with("\xef\xbb\xbf") ? 3 : 0);
  start.remove_prefix(std::min(start.size(), start.find_first_not_of(" \t\r\n")));
  if (start.empty()) fail(ErrorCode::bad_model, "the file is empty, but for white space");
  const std::string_view opening = start.substr(0, 1024);
  const auto is_text = [](char c) { return static_cast<uint8_t>(c) >= '\t'; };
  if (!is_wide && !std::all_of(opening.begin(), opening.end(), is_text)) return;
  refuse_if_any(text_signatures, start);
  fail(ErrorCode::bad_model, "the file is not an ONNX model: it is text that starts with {}",
       Quoted{start.substr(0, std::min<size_t>(60, start.find('\n')))});
}

}  // namespace fourlane::onnx
