// Sequences, optionals and maps, which cross as lists of tensors: see web/base/containers.ts.
#include "api/device_api.h"
#include "strings.h"

namespace fourlane::wasm {
namespace {

// Fills `placed` with the PlacedParts of web/wasm/exports.ts.
void place_parts(std::span<const TensorView> tensors, const JsValue& placed) {
  // Making a string takes longer than all else here.
  const JsValue type_key = "type";
  const JsValue shape_key = "shape";
  const JsValue address_key = "address";
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorView& tensor = tensors[i];
    const JsValue shape = JsValue::array();
    for (size_t axis = 0; axis < tensor.shape.rank(); ++axis) shape.set(axis, tensor.shape[axis]);
    const JsValue part = JsValue::object();
    part.set(type_key, name_of(tensor.type));
    part.set(shape_key, shape);
    part.set(address_key, address_of(tensor.data));
    placed.set(i, part);
  }
}

Result stage_container(uintptr_t session, size_t input, JsValue parts, JsValue placed) {
  return guarded([&] {
    const Port& port = DeviceApi::input_port(at<Session>(session), input);
    ContainerView given{.has_value = !parts.is_null()};
    given.tensors.resize(given.has_value ? parts.length() : 0);
    std::vector<Tensor> strings;
    const JsValue shape_key = "shape";
    for (size_t i = 0; i < given.tensors.size(); ++i) {
      TensorView& tensor = given.tensors[i];
      tensor.type = port.key_type != DataType::unknown && i % 2 == 0 ? port.key_type : port.type;
      const JsValue shape = parts[i][shape_key];
      for (size_t axis = 0; !shape[axis].is_undefined(); ++axis)
        tensor.shape.push_back(shape[axis].whole_number());
      if (tensor.type == DataType::string)
        tensor.data = strings.emplace_back(strings_of(parts[i]["data"], tensor.shape)).data();
    }
    const std::vector<void*> places = at<Session>(session).set_container(input, given);
    for (size_t i = 0; i < places.size(); ++i) given.tensors[i].data = places[i];
    place_parts(given.tensors, placed);
    return succeeded;
  });
}

// One more than `succeeded` for an empty optional.
Result list_parts(uintptr_t session, size_t position, bool is_state, JsValue placed) {
  return guarded([&] {
    const ContainerView found = is_state ? at<Session>(session).state_container(position)
                                         : at<Session>(session).output_container(position);
    place_parts(found.tensors, placed);
    return found.has_value ? succeeded : succeeded + 1;
  });
}

[[gnu::constructor]] void export_functions() {
  export_function("stageContainer", stage_container);
  export_function("listParts", list_parts);
}

}  // namespace
}  // namespace fourlane::wasm
