#include "training/safetensors.h"

#include <algorithm>
#include <set>

#include "base/fail.h"

namespace fourlane::safetensors {
namespace {

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::string_view hex_digits = "0123456789abcdef";

void append_text(std::string& json, std::string_view text) {
  json += '"';
  for (const char c : text) {
    if (static_cast<uint8_t>(c) < ' ' || c == '"' || c == '\\') {
      json.append("\\u00").append(1, hex_digits[c >> 4]).append(1, hex_digits[c & 15]);
    } else {
      json += c;
    }
  }
  json += '"';
}

// As much of JSON as a header has.
class Parser {
 public:
  explicit Parser(std::string_view json) : rest_(json) {}

  Header header() {
    Header found;
    Keys names;
    Keys settings;
    for (bool more = open('{', '}'); more; more = next('}')) {
      std::string name = key(names);
      if (name != metadata_key) {
        found.entries.push_back(entry(std::move(name)));
        continue;
      }
      for (bool inside = open('{', '}'); inside; inside = next('}')) {
        std::string setting = key(settings);
        found.metadata.emplace_back(std::move(setting), text());
      }
    }
    require(!take('\0') && rest_.empty());
    return found;
  }

 private:
  // The keys that one object has had so far.
  using Keys = std::set<std::string>;

  static void require(bool holds) {
    if (!holds) fail(ErrorCode::bad_checkpoint, "the file's header is not that of safetensors");
  }

  bool take(char token) {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\n\r")));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  char character() {
    require(!rest_.empty());
    return std::exchange(rest_, rest_.substr(1))[0];
  }

  // These two return whether an element follows.
  bool open(char first, char last) {
    require(take(first));
    return !take(last);
  }
  bool next(char last) {
    if (take(',')) return true;
    require(take(last));
    return false;
  }

  uint32_t code_unit() {
    uint32_t code = 0;
    for (int i = 0; i < 4; ++i) {
      const char given = character();
      const size_t digit =
          std::min(hex_digits.find(given), std::string_view("0123456789ABCDEF").find(given));
      require(digit != hex_digits.npos);
      code = code << 4 | static_cast<uint32_t>(digit);
    }
    return code;
  }

  void append_escaped(std::string& out) {
    const char kind = character();
    if (kind != 'u') {
      const size_t at = std::string_view("\"\\/bfnrt").find(kind);
      require(at != std::string_view::npos);
      out += "\"\\/\b\f\n\r\t"[at];
      return;
    }
    uint32_t code = code_unit();
    if (code >> 10 == 0x36) {
      require(take('\\') && take('u'));
      code = 0x10000 + ((code & 1023) << 10 | (code_unit() & 1023));
    }
    // In UTF-8.
    const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    out += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | code >> 6 * more);
    for (int i = more - 1; i >= 0; --i) out += static_cast<char>(128 | (code >> 6 * i & 63));
  }

  std::string text() {
    require(take('"'));
    std::string out;
    for (char c = character(); c != '"'; c = character()) {
      if (c == '\\') {
        append_escaped(out);
      } else {
        out += c;
      }
    }
    return out;
  }

  std::string key(Keys& seen) {
    std::string name = text();
    require(take(':'));
    if (!seen.insert(name).second)
      fail(ErrorCode::bad_checkpoint, "the file's header has {} twice", Quoted{name});
    return name;
  }

  std::vector<int64_t> numbers() {
    std::vector<int64_t> list;
    for (bool more = open('[', ']'); more; more = next(']')) {
      require(!take('-'));
      const size_t digits = rest_.find_first_not_of(hex_digits.substr(0, 10));
      require(digits > 0 && digits < 18 && (digits == 1 || rest_[0] != '0'));
      int64_t number = 0;
      for (size_t i = 0; i < digits; ++i) number = number * 10 + (character() - '0');
      list.push_back(number);
    }
    return list;
  }

  Entry entry(std::string name) {
    Entry found{std::move(name)};
    Keys fields;
    for (bool more = open('{', '}'); more; more = next('}')) {
      const std::string field = key(fields);
      if (field == "dtype") {
        found.type = text();
      } else if (field == "shape") {
        found.shape = numbers();
      } else {
        const std::vector<int64_t> ends = numbers();
        require(field == "data_offsets" && ends.size() == 2 && ends[0] <= ends[1]);
        found.begin = static_cast<uint64_t>(ends[0]);
        found.end = static_cast<uint64_t>(ends[1]);
      }
    }
    require(fields.size() == 3);
    return found;
  }

  std::string_view rest_;
};

// The tensors may come in any order, but each byte from `start` to `end` belongs to exactly one.
void check_coverage(const std::vector<Entry>& entries, uint64_t start, uint64_t end) {
  std::set<std::pair<uint64_t, const Entry*>> in_order;
  for (const Entry& entry : entries) {
    if (entry.end > entry.begin) in_order.emplace(entry.begin, &entry);
  }
  uint64_t reached = start;
  for (const auto& [begin, entry] : in_order) {
    if (begin != reached) {
      fail(ErrorCode::bad_checkpoint, "the data_offsets of {} {}", Quoted{entry->name},
           begin < reached ? "overlap those of another tensor" : "leave a gap before it");
    }
    reached = entry->end;
  }
  if (reached < end)
    fail(ErrorCode::bad_checkpoint, "the file has {} bytes after its last tensor", end - reached);
}

}  // namespace

std::string_view Header::setting(std::string_view key) const {
  for (const auto& [name, value] : metadata) {
    if (name == key) return value;
  }
  return {};
}

Entry entry_of(const NamedTensor& named, uint64_t begin) {
  const DataType type = named.tensor.type();
  const Shape& shape = named.tensor.shape();
  return {named.name,
          type == DataType::float32   ? "F32"
          : type == DataType::float64 ? "F64"
                                      : "U64",
          {shape.begin(), shape.end()},
          begin,
          begin + byte_size(type, shape)};
}

std::span<const std::byte> bytes_of(const Tensor& tensor) {
  return {tensor.data(), byte_size(tensor.type(), tensor.shape())};
}

void write(const Metadata& metadata, std::span<const NamedTensor> tensors, const ByteSink& sink) {
  std::string json = "{";
  append_text(json, metadata_key);
  const char* separator = ":{";
  for (const auto& [key, value] : metadata) {
    append_text(json += std::exchange(separator, ","), key);
    append_text(json += ':', value);
  }
  json += metadata.empty() ? ":{}" : "}";
  uint64_t offset = 0;
  for (const NamedTensor& named : tensors) {
    const Entry entry = entry_of(named, offset);
    offset = entry.end;
    append_text(json += ',', entry.name);
    json += fill_in(R"(:{"dtype":"{}","shape":{},"data_offsets":[{},{}]})",
                    {entry.type, entry.shape, entry.begin, entry.end});
  }
  // The padding aligns the tensors.
  json.append("}").append(7 - (json.size() + 7) % 8, ' ');
  const uint64_t length = json.size();
  sink(std::as_bytes(std::span(&length, 1)));
  sink(std::as_bytes(std::span(json)));
  for (const NamedTensor& named : tensors) sink(bytes_of(named.tensor));
}

Header read_header(ByteSource& file) {
  constexpr uint64_t longest = 100'000'000;
  uint64_t length = 0;
  if (file.size() > sizeof length)
    file.read(0, sizeof length, reinterpret_cast<std::byte*>(&length));
  if (length == 0 || length > longest)
    fail(ErrorCode::bad_checkpoint, "these {} bytes are no safetensors file", file.size());
  const auto check_reaches = [&](uint64_t end) {
    if (end > file.size())
      fail(ErrorCode::bad_checkpoint, "the file is cut short: it has {} bytes, and needs {}",
           file.size(), end);
  };
  const uint64_t start = sizeof length + length;
  check_reaches(start);
  std::string json(static_cast<size_t>(length), ' ');
  file.read(sizeof length, json.size(), reinterpret_cast<std::byte*>(json.data()));
  Header header = Parser(json).header();
  for (Entry& entry : header.entries) {
    entry.begin += start;
    check_reaches(entry.end += start);
  }
  check_coverage(header.entries, start, file.size());
  return header;
}

}  // namespace fourlane::safetensors
