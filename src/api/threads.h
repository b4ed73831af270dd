// For the wasm bindings, where the host starts the workers. It is not installed.
#pragma once

#include "base/thread_pool.h"  // IWYU pragma: export
