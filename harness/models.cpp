#include "models.h"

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

}  // namespace

fourlane::Model load_model(const std::filesystem::path& path, fourlane::ModelOptions options) {
  FileSource model(path);
  std::optional<FileSource> weights;
  options.external_data = [&](const std::string& name) -> fourlane::ByteSource* {
    const std::filesystem::path file = path.parent_path() / name;
    return std::filesystem::is_regular_file(file) ? &weights.emplace(file) : nullptr;
  };
  return fourlane::Model::load(model, options);
}

}  // namespace harness
