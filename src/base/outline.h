#pragma once

#include <string>
#include <vector>

#include "port.h"

namespace fourlane {

// One of a file's metadata_props, such as the class names of a detector.
struct MetadataEntry {
  std::string key;
  std::string value;
};

// What a file says of its model, which can be read even if the model cannot be loaded.
struct Outline {
  struct Operator {
    // With its domain, unless that is the default.
    std::string name;
    size_t count = 0;
    bool is_supported = false;
  };

  // Of the default domain.
  int64_t opset = 0;
  // Their types may be ones that the engine lacks, and are unknown for what is no tensor.
  std::vector<Port> inputs, outputs;
  // The files that weights lie in. A name may be repeated.
  std::vector<std::string> external_files;
  // By name. The nodes of a subgraph or a function count once, however often they run.
  std::vector<Operator> operators;
  std::vector<MetadataEntry> metadata;
};

}  // namespace fourlane
