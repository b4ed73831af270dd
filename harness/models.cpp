#include "models.h"

#include <algorithm>
#include <fstream>
#include <optional>

namespace harness {
namespace {

class FileSource final : public fourlane::ByteSource {
 public:
  explicit FileSource(const std::filesystem::path& path)
      : path_(path), size_(std::filesystem::file_size(path)), file_(path, std::ios::binary) {}

  uint64_t size() const override { return size_; }
  void read(uint64_t offset, size_t count, std::byte* to) override {
    file_.seekg(static_cast<std::streamoff>(offset));
    if (!file_.read(reinterpret_cast<char*>(to), static_cast<std::streamsize>(count))) {
      throw std::runtime_error("could not read " + path_.string());
    }
  }

 private:
  std::filesystem::path path_;
  uint64_t size_;
  std::ifstream file_;
};

bool is_inside(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// A symbolic link must not lead the weights out of the model's folder. The folder that the model's
// own link leads to counts too, since Hugging Face's cache keeps both there.
void check_links(const std::filesystem::path& model, const std::filesystem::path& weights) {
  const auto real = canonical(weights);
  if (is_inside(real, canonical(absolute(model).parent_path())) ||
      is_inside(real, canonical(model).parent_path()))
    return;
  throw fourlane::Error(
      fourlane::ErrorCode::bad_model,
      "external data must lie in the model's folder, but a link leads to " + real.string());
}

}  // namespace

fourlane::Model load_model(const std::filesystem::path& path, fourlane::ModelOptions options) {
  FileSource model(path);
  std::optional<FileSource> weights;
  options.external_data = [&](const std::string& name) -> fourlane::ByteSource* {
    const std::filesystem::path file = path.parent_path() / name;
    if (!std::filesystem::is_regular_file(file)) return nullptr;
    check_links(path, file);
    return &weights.emplace(file);
  };
  return fourlane::Model::load(model, options);
}

}  // namespace harness
