#pragma once

#include <string_view>

#include "frameworks/save.h"
#include "model/raw_tree.h"

// Judges a save by the table in model/frameworks.cc, and by code where a row cannot say enough.
namespace ckptdb::frameworks {

// The stages of reading one checkpoint. Each function passes over the saves that it does not know, and the order of the
// functions within a stage does not matter. Any thread may call them.
struct Rules {
  void (*before_items)(Save&) = nullptr;
  // Adds what the save's layout proves about the item at `location`. The user's role rules take precedence.
  void (*hint_item)(const Save&, std::string_view location, model::ItemHints&) = nullptr;
  // Offers evidence of the framework, from the items and the side files.
  void (*recognise)(Save&) = nullptr;
  // Runs once the framework is decided.
  void (*after_items)(Save&) = nullptr;
};

extern const Rules kHuggingFaceRules;
extern const Rules kJaxRules;
extern const Rules kOrbaxRules;
extern const Rules kRankRules;

void before_items(Save& save);
void hint_item(const Save& save, std::string_view location, model::ItemHints& hints);
void after_items(Save& save);

// The file in a save's own directory that records when it was committed, or null. `saved_at` then comes from that file.
const storage::Entry* commit_record_in(const storage::Directory& save);
Amount commit_time_ns_in(const storage::File& record);

// Reads the documents in the directory that a run keeps for all its steps.
void read_run_directory(storage::Directory& directory, Documents& documents, model::Health& health);

}  // namespace ckptdb::frameworks
