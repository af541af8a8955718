// Prints the weights of one checkpoint, then indexes it.
#include <ckptdb/checkpoint.h>
#include <ckptdb/index.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) throw ckptdb::Failure("usage: summarise CHECKPOINT INDEX_FILE");

  const ckptdb::Checkpoint checkpoint = ckptdb::read_checkpoint(argv[1]);
  std::cout << checkpoint.location << " is " << checkpoint.status << '\n';
  for (const ckptdb::Item& item : checkpoint.items) {
    for (const ckptdb::Tensor& tensor : item.tensors) {
      if (tensor.role != "param" || !tensor.shape) continue;
      std::cout << tensor.name.value_or(tensor.path) << ' ' << tensor.dtype.value_or("?");
      for (const std::int64_t extent : *tensor.shape) std::cout << ' ' << extent;
      std::cout << '\n';
    }
  }

  for (const ckptdb::Scan& scan : ckptdb::update_index(argv[2], {checkpoint.location})) {
    std::cout << "scan " << scan.status << ", " << scan.added << " added\n";
  }
  return 0;
} catch (const ckptdb::Failure& failure) {
  std::cerr << failure.what() << '\n';
  return 2;
}
