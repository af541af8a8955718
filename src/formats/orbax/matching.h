#pragma once

#include <vector>

#include "formats/orbax/array_store.h"
#include "model/raw_tree.h"

// Joins an item's leaves to the arrays in its store.
namespace ckptdb::orbax {

// For each leaf, the prefix of its keys in a store, or nothing if it is not kept in one.
struct KeyPrefixes {
  std::vector<model::Text> of_leaf;
  Arena text;
};

KeyPrefixes key_prefixes(const model::Outline& outline);

// For each leaf, its array or null.
using Matches = std::vector<const zarr::Array*>;

Matches match_arrays(const KeyPrefixes& prefixes, ArrayStore& store);

// Whether `item` has a directory for one of the leaves, though no array metadata was found.
bool has_remains_of_arrays(const source::Directory& item, const model::Outline& outline);

// Reports arrays and chunks that the leaves need and the store lacks. Returns each leaf's stored bytes.
std::vector<Amount> check_arrays(const model::Outline& outline, const Matches& matches, const ArrayStore& store,
                                 bool stores_every_chunk, const source::Directory& item, model::Health& health);

// For an item that has lost its list of leaves. Splitting names at dots is only a guess at the keys.
model::Outline outline_from_arrays(const ArrayStore& store);

}  // namespace ckptdb::orbax
