#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decode/json/json.h"
#include "decode/logs/log.h"

// Turns the rows of a log into scalars, whether they come from CSV, JSON lines or wandb's history.
namespace ckptdb::logs {

// What a key or a column may mean.
struct Role {
  enum Kind : std::uint8_t { plain, step, epoch, time, split, metric_name, metric_value, run };
  Kind kind = plain;
  int step_rank = 0;  // How well it serves as the step: higher is better, and 0 is not at all.

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(kind, step_rank);
  }
};
Role role_of(std::string_view name);

struct Cell {
  std::string_view name;
  Role role;
  std::optional<double> number;
  std::string_view text{};
};

class Rows {
 public:
  explicit Rows(Sink& sink) : sink_(sink), layout_(sink.layout) {}

  // The cell that places a row, or null.
  [[nodiscard]] const Cell* step_cell(std::span<const Cell> row) const;

  // Gives the numbers of a row, other than that of `step`, to the sink.
  void add(std::span<const Cell> row, const Cell* step, std::int64_t at, model::Axis axis);

  // Like add(), at the row's own step. A row with no step is left out. Returns false if the step is not a whole number.
  bool add(std::span<const Cell> row);

  // Appends the cell for a key, or one for each number of a nested object. They last until the next add().
  void append_cells(std::string_view name, json::Value value, std::vector<Cell>& row);

  [[nodiscard]] bool found_steps() const { return found_steps_; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(found_steps_, roles_, first_runs_, last_places_);
  }

 private:
  struct Context {
    std::string prefix;
    std::string_view metric;
    std::int64_t time_ms = 0;
    std::optional<double> epoch;
  };
  Context context_of(std::span<const Cell> row);
  void note_run(const Cell& cell, Context& context);
  void watch_step(std::int64_t step, const Context& context);

  Sink& sink_;
  const RowLayout layout_;
  bool found_steps_ = false;
  std::map<std::string, Role, std::less<>> roles_;  // The names of the cells point into it.
  std::map<std::string, std::string, std::less<>> first_runs_;
  std::map<std::string, std::pair<std::int64_t, double>, std::less<>> last_places_;  // A step and its epoch, by prefix.
};

}  // namespace ckptdb::logs
