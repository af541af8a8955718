#pragma once

#include "decode/pickle/contents.h"

namespace ckptdb::torch {

// Under ZeRO stage 3, DeepSpeed saves an empty tensor for each weight in `module`, and the true shapes beside them. A
// stand-in whose shape is not given there is left with an unknown one.
void give_stand_ins_their_shapes(pickle::Value root, pickle::Contents& contents);

}  // namespace ckptdb::torch
