#include "onnx/file_kind.h"

#include <algorithm>
#include <bit>
#include <span>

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
    {0, "\x1f\x8b\x08", "gzip data. Unpack it, or serve it with Content-Encoding: gzip"},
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

constexpr const char* page = "an HTML page. Check that the URL leads to the file itself";

// In lower case.
constexpr Signature text_signatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer. Run `git lfs pull` to get the model itself"},
    {0, "<?xml", "XML or an HTML page, such as a server's error. Check the URL, and its access"},
    {0, "<!doctype", page},
    {0, "<!--", page},
    {0, "<html", page},
    {0, "<head", page},
    {0, "<body", page},
    {0, "<", page},
    {0, "{", "JSON. Check that the URL or the path leads to the file itself"},
};

constexpr size_t head_bytes = 16384;

std::string head_of(File& file) {
  return file.text({0, std::min<uint64_t>(file.size(), head_bytes)});
}

// The first that `start` has, or null.
const Signature* find_signature(std::span<const Signature> signatures, std::string_view start) {
  for (const Signature& signature : signatures) {
    if (start.substr(std::min(signature.offset, start.size())).starts_with(signature.bytes))
      return &signature;
  }
  return nullptr;
}

const Signature* find_text_signature(std::string_view opening) {
  std::string lower(opening);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return find_signature(text_signatures, lower);
}

// Weights may well start with the same one or two bytes as another kind of file.
bool is_telling(const Signature* found) { return found != nullptr && found->bytes.size() > 2; }

bool is_utf16(std::string_view head) {
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
}

// The start of `head` as text, after any byte order mark and white space. It may change `head`.
std::string_view opening_of(std::string& head) {
  // In UTF-16, every other byte of such text is 0.
  const bool is_wide = is_utf16(head);
  if (is_wide) std::erase(head, '\0');
  std::string_view start = head;
  start.remove_prefix(is_wide ? 2 : start.starts_with("\xef\xbb\xbf") ? 3 : 0);
  start.remove_prefix(std::min(start.size(), start.find_first_not_of(" \t\r\n")));
  return start.substr(0, 1024);
}

// Whether it is UTF-8 with no control characters but white space. Its end may be cut off.
bool is_readable(std::string_view text) {
  int continuations = 0;
  for (const uint8_t byte : text) {
    const int ones = std::countl_one(byte);
    const bool is_control = byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
    if (is_control || ones > 4 || (ones == 1) != (continuations > 0)) return false;
    continuations = ones > 1 ? ones - 1 : continuations - ones;
  }
  return true;
}

// `name` is that of a file of weights, or is empty for the model's own.
[[noreturn]] void refuse(std::string_view name, const char* how, const MessagePart& what) {
  if (name.empty())
    fail(ErrorCode::bad_model, "the file is not an ONNX model: it {} {}", how, what);
  fail(ErrorCode::bad_model, "the file {} is not the model's weights: it {} {}", Quoted{name}, how,
       what);
}

void refuse_if_found(std::string_view name, const Signature* found) {
  if (found != nullptr) refuse(name, "looks like", found->description);
}

[[noreturn]] void refuse_text(std::string_view name, std::string_view opening) {
  refuse_if_found(name, find_text_signature(opening));
  // A server's error may repeat the URL, whose query may be a secret.
  const size_t shown = std::min<size_t>(60, opening.find_first_of("\n?"));
  refuse(name, "is text that starts with", Quoted{opening.substr(0, shown)});
}

}  // namespace

void refuse_other_kind_of_file(File& file) {
  if (file.size() == 0) fail(ErrorCode::bad_model, "the file is empty");
  std::string head = head_of(file);
  if (head.starts_with("PK") && head.find("data.pkl") != head.npos) {
    refuse({}, "looks like",
           "a zip archive that is a PyTorch checkpoint. Export the model with torch.onnx.export");
  }
  refuse_if_found({}, find_signature(binary_signatures, head));

  const std::string_view opening = opening_of(head);
  if (opening.empty()) fail(ErrorCode::bad_model, "the file is empty, but for white space");
  const auto is_text = [](char c) { return static_cast<uint8_t>(c) >= '\t'; };
  if (is_utf16(head) || std::all_of(opening.begin(), opening.end(), is_text))
    refuse_text({}, opening);
}

void refuse_other_kind_of_weights(File& file, std::string_view name, ByteRange span) {
  const bool fits_exactly = file.size() == span.end;
  std::string head = head_of(file);

  // A model may point into a safetensors file or an archive, but then not at its header.
  constexpr uint64_t shortest_header = 16;
  const bool may_be_container = file.size() > span.end && span.begin >= shortest_header;
  const Signature* const binary = find_signature(binary_signatures, head);
  if (is_telling(binary) && !fits_exactly && !may_be_container) refuse_if_found(name, binary);

  // 8-bit weights can all be printable. A server's error is a few words, or else is markup or JSON.
  constexpr size_t shortest_message = 8;
  const std::string_view opening = opening_of(head);
  const Signature* const text = find_text_signature(opening);
  const bool is_message = opening.size() >= shortest_message && is_readable(opening) &&
                          (file.size() <= head_bytes || text != nullptr);
  if (is_telling(text) || (is_message && !fits_exactly)) refuse_text(name, opening);
}

}  // namespace fourlane::onnx
