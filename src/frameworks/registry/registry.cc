#include "frameworks/registry/registry.h"

#include <array>

#include "frameworks/accelerate/accelerate.h"
#include "frameworks/axlearn/axlearn.h"
#include "frameworks/big_vision/big_vision.h"
#include "frameworks/deepspeed/deepspeed.h"
#include "frameworks/easydel/easydel.h"
#include "frameworks/flax/flax.h"
#include "frameworks/hugging_face/hugging_face.h"
#include "frameworks/levanter/levanter.h"
#include "frameworks/lightning/lightning.h"
#include "frameworks/megatron/megatron.h"
#include "frameworks/orbax/orbax.h"
#include "frameworks/rank_files/rank_files.h"
#include "frameworks/t5x/t5x.h"

namespace ckptdb::frameworks {

std::span<const Framework* const> all() {
  static const std::array frameworks = {
      &trainer(),   &pretrained(), &axlearn(),  &big_vision(), &easydel(),    &levanter(), &t5x(),
      &lightning(), &deepspeed(),  &megatron(), &accelerate(), &rank_files(), &orbax(),    &flax(),
  };
  return frameworks;
}

}  // namespace ckptdb::frameworks
