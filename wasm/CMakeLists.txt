option(FOURLANE_FUNCTION_NAMES "Keep function names in the wasm, for a profiler" OFF)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
add_library(fourlane_bindings OBJECT ${binding_sources})
target_include_directories(fourlane_bindings PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fourlane_bindings PRIVATE EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)

set(hooks ${CMAKE_CURRENT_SOURCE_DIR}/glue_hooks.js)

foreach(target simd128 relaxed)
  add_executable(${target} $<TARGET_OBJECTS:fourlane_bindings>)
  set_target_properties(${target} PROPERTIES SUFFIX .js LINK_DEPENDS ${hooks})
  target_link_libraries(${target} PRIVATE fourlane_${target} embind)
  target_link_options(${target} PRIVATE
    --no-entry -sMODULARIZE -sFILESYSTEM=0 -sINITIAL_HEAP=1MB
    # No eval, so that a page's policy need not allow it.
    -sEMBIND_AOT -sDYNAMIC_EXECUTION=0
    # The glue neither awaits nor imports from Node: web/ hands it a compiled module.
    -sENVIRONMENT=web -sWASM_ASYNC_COMPILATION=0 -sINCOMING_MODULE_JS_API=[]
    -sEXPORTED_RUNTIME_METHODS=wasmMemory --pre-js=${hooks}
    # wasm-opt would inline every function that has one caller, whatever `noinline` says. V8 never
    # swaps a running function for its optimized form, so a kernel would stay slow in its driver.
    -sBINARYEN_EXTRA_PASSES=--one-caller-inline-max-function-size=19
    $<$<BOOL:${FOURLANE_FUNCTION_NAMES}>:--profiling-funcs>)
endforeach()

# The glue is CommonJS, and the package around the build folder is not.
file(WRITE ${CMAKE_BINARY_DIR}/package.json "{ \"type\": \"commonjs\" }\n")
