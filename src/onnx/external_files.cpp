#include "onnx/external_files.h"

#include <algorithm>

#include "base/fail.h"
#include "onnx/file_kind.h"

namespace fourlane::onnx {

void ExternalFiles::add(const std::string& name, ByteRange tensor) {
  ByteRange& span = spans_[name];
  if (names_.size() < spans_.size()) {
    names_.push_back(name);
    span = tensor;
  }
  span = {std::min(span.begin, tensor.begin), std::max(span.end, tensor.end)};
}

void ExternalFiles::check(ByteSource& model, const ExternalData& given) {
  const std::string* missing = nullptr;
  for (const std::string& name : names_) {
    const ByteRange span = spans_[name];
    model.note_external_file(name, span.end);
    if (ByteSource* const source = given ? given(name) : nullptr) {
      File file(*source);
      refuse_other_kind_of_weights(file, name, span);
    } else if (missing == nullptr) {
      missing = &name;
    }
  }
  if (missing == nullptr) return;
  fail(ErrorCode::bad_model,
       "the model keeps weights in the file {}, which must be given as external data",
       Quoted{*missing});
}

}  // namespace fourlane::onnx
