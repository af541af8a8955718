#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace ckptdb::test {

// A small, sound checkpoint that the real library wrote.
struct Sample {
  std::string name;              // It names the tests.
  std::string format;            // Format::id()
  std::string directory;         // In the fixtures.
  std::string file;              // The item's file in that directory, or empty if the directory is the checkpoint.
  std::string data;              // The largest file whose path starts with this holds tensors.
  bool has_unused_tail = false;  // A restore does not need the last bytes of that file.
};

inline std::ostream& operator<<(std::ostream& out, const Sample& sample) { return out << sample.name; }

// Every format needs at least one.
inline std::vector<Sample> format_samples() {
  return {
      {"eqx", "eqx", "exports/eqx", "model_100.eqx", "model_100.eqx"},
      {"nemo", "nemo", "bundles/nemo", "plain.nemo", "plain.nemo", true},
      {"nemo_gzip", "nemo", "bundles/nemo", "old.nemo", "old.nemo"},
      {"sb3", "sb3", "bundles/dqn", "best_model.zip", "best_model.zip"},
      {"gguf", "gguf", "exports/gguf", "tiny.gguf", "tiny.gguf", true},
      {"gguf_split", "gguf", "exports/gguf-split", "tiny-00001-of-00003.gguf", "tiny-00002", true},
      {"npz", "npz", "exports/npz", "checkpoint_100.npz", "checkpoint_100.npz"},
      {"npz_deflated", "npz", "exports/npz-deflated", "checkpoint_100.npz", "checkpoint_100.npz"},
      {"safetensors", "safetensors", "exports/single", "", "model"},
      {"safetensors_sharded", "safetensors", "exports/sharded", "", "model-"},
      {"flax", "flax", "cases/flax-msgpack", "checkpoint_11", "checkpoint_11"},
      {"ocdbt_zarr2", "orbax", "cases/formats/ocdbt-zarr2", "", "ocdbt.process_0/d/", true},
      {"ocdbt_zarr3", "orbax", "cases/formats/ocdbt-zarr3", "", "ocdbt.process_0/d/", true},
      {"zarr2", "orbax", "cases/formats/zarr2", "", "params."},
      {"zarr3", "orbax", "cases/formats/zarr3", "", "params."},
      {"torch_zip", "torch", "pytorch/zip", "model_100.pt", "model_100.pt"},
      {"torch_deflated", "torch", "pytorch/deflated", "model.pt", "model.pt"},
      {"torch_legacy", "torch", "pytorch/legacy", "model_100.pt", "model_100.pt"},
      {"torch_sharded", "torch", "pytorch/sharded", "", "pytorch_model-"},
      {"torchscript", "torch", "torchscript/scripted", "model.pt", "model.pt"},
      {"torchscript_frozen", "torch", "torchscript/frozen", "model.pt", "model.pt"},
      {"dcp", "dcp", "pytorch/dcp/step-10", "", "__"},
      {"keras_zip", "keras", "keras/forms/zip", "model.keras", "model.keras"},
      {"keras_deflated", "keras", "keras/forms/deflated", "model.keras", "model.keras"},
      {"keras_weights", "keras", "keras/forms/weights", "model.weights.h5", "model.weights.h5"},
      {"keras_legacy", "keras", "keras/forms/legacy", "model.h5", "model.h5"},
      {"keras_sharded", "keras", "keras/forms/sharded", "model.weights.json", "model_"},
      {"keras_transformers", "keras", "keras/transformers/sharded", "", "tf_model-"},
      {"pickle", "pickle", "pytorch/pickles/protocol-4", "params.pkl", "params.pkl"},
      {"tensorflow_bundle", "tensorflow", "tensorflow/keras3-recurrent", "ckpt-1.index", "ckpt-1.data"},
      {"tensorflow_shards", "tensorflow", "tensorflow/shards", "net.index", "net.data"},
      {"tensorflow_saved_model", "tensorflow", "tensorflow/module", "", "variables/variables.data"},
      {"onnx", "onnx", "onnx/inline", "net.onnx", "net.onnx"},
      {"onnx_external", "onnx", "onnx/external", "net.onnx", "net.onnx.data"},
  };
}

}  // namespace ckptdb::test
