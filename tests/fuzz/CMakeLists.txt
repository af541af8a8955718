add_custom_target(fuzzers)
foreach(name config events gguf json mlflow msgpack npy ocdbt onnx pickle safetensors tensorflow torch zarr zarr_chunks zip)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE ckptdb ckptdb_internal)
  target_include_directories(fuzz_${name} PRIVATE ..)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_sources(fuzz_ocdbt PRIVATE ../support/ocdbt_writer.cc)

# No fuzzer reaches these, and optimising them with coverage takes minutes.
foreach(folder analysis db scan)
  target_compile_options(ckptdb_${folder} PRIVATE -O0 -fno-sanitize=all)
endforeach()
