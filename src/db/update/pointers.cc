#include "db/update/pointers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "db/update/target_finder.h"
#include "db/writers/writer.h"
#include "decode/config/mentions.h"
#include "decode/logs/text_log.h"
#include "model/experiment.h"
#include "model/health/siblings.h"
#include "model/problem_codes.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

using model::MentionKind;
using Targets = TargetFinder::Targets;

// A path as a config spells it.
struct NamedPath {
  std::vector<std::string_view> parts;  // Without a URL's scheme, `.`, or anything up to a variable or `~`.
  bool is_relative = false;             // A path that starts with a variable counts as relative.

  explicit NamedPath(std::string_view text);

  // The absolute location, taking a relative path from `base`. Symlinks are not resolved.
  [[nodiscard]] std::string from(std::string_view base) const;
};

void add_words(std::string_view text, std::string_view separators, std::vector<std::string_view>& words) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

// The parts of a config's value that may be paths: all of it, the members of a list, the words of a command line, and
// what follows `=` or precedes a trailing `:selector` in those.
std::vector<std::string_view> possible_paths_in(std::string_view text) {
  std::vector<std::string_view> paths = {text};
  add_words(text, "\"'\n", paths);
  add_words(text, "\"'\n\r\t ,;()[]", paths);
  for (std::size_t i = 0, count = paths.size(); i < count; ++i) {
    const std::size_t equals = paths[i].find('=');
    if (equals != std::string_view::npos) paths.push_back(paths[i].substr(equals + 1));
  }
  for (std::size_t i = 0, count = paths.size(); i < count; ++i) {
    const std::size_t colon = paths[i].rfind(':');
    if (colon != std::string_view::npos) paths.push_back(paths[i].substr(0, colon));
  }
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

NamedPath::NamedPath(std::string_view text) {
  const std::size_t scheme = text.find("://");
  is_relative = scheme == std::string_view::npos && !text.starts_with('/');
  if (scheme != std::string_view::npos) text.remove_prefix(scheme + 3);
  for (const std::string_view part : split(text, '/')) {
    if (part.starts_with('~') || part.starts_with('$') || part.starts_with('%') || part.ends_with('}')) {
      parts.clear();
      is_relative = true;
    } else if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (!part.empty() && part != ".") {
      parts.push_back(part);
    }
  }
}

std::string NamedPath::from(std::string_view base) const {
  std::string location(is_relative ? base : "/");
  for (const std::string_view part : parts) {
    location = part == ".." ? std::string(parent_of(location)) : child_of(location, part);
  }
  return location;
}

// A mention, with the place that it was found in.
struct Source {
  model::Mention mention;
  std::string experiment;  // Empty for a folder that lies in none.
  std::string run;         // Empty for a config.
  Amount checkpoint_id;
  bool is_current = true;  // False in a step that later ones have followed.
};

// Whether the last component of a path is written like a step, so that a path that leads nowhere is a lost checkpoint.
bool ends_like_step(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto counts = [](const std::string& word) { return words::what_it_counts(word) != words::Counts::nothing; };
  return std::ranges::any_of(name, is_digit) && !contains(path, " ") && std::ranges::any_of(words_of(name), counts);
}

class PointerFinder {
 public:
  explicit PointerFinder(Connection& index) : index_(index), finder_(index) {
    for (Statement row = index.prepare(
             "SELECT coalesce(experiment, ''), value, last_target FROM _pointer WHERE last_target NOT NULL");
         row.step();)
      last_targets_.try_emplace({row.path(0), std::string(row.text(1))}, row.path(2));
    index.execute("DELETE FROM _pointer");
  }

  [[nodiscard]] bool is_run(std::string_view location) const {
    const Target* target = finder_.at(location);
    return target != nullptr && !target->by_name.empty();
  }

  // `sources` are all the mentions in one file.
  void add_file(const std::vector<Source>& sources) {
    Targets directories;
    for (const Source& source : sources) {
      const std::string& value = source.mention.value;
      if (all_digits(value)) continue;
      const std::optional<double> score =
          source.mention.kind == MentionKind::best ? logs::parse_real(value) : std::nullopt;
      if (!score) store(source, targets_of_paths(source, directories));
      if (score && source.is_current) store(source, targets_of_score(source, *score));
    }
    for (const Source& source : sources) {
      if (const Amount step = parse_digits(source.mention.value))
        store(source, targets_of_step(source, *step, directories));
    }
  }

 private:
  // Adds the other experiments and runs that the value names to `directories`.
  Targets targets_of_paths(const Source& source, Targets& directories) const {
    const model::Mention& mention = source.mention;
    const bool is_own = mention.kind == MentionKind::tracker || mention.kind == MentionKind::best;
    Targets found;
    for (const std::string_view path : possible_paths_in(mention.value)) {
      // A copy of a run names the original's best, but means its own.
      Targets targets = is_own ? own_targets(source, path) : Targets();
      if (targets.empty()) targets = targets_at(path, source);
      if (targets.empty() && !is_own) targets = own_targets(source, path);
      for (const Target* target : targets) {
        if (target->experiment != source.experiment && contains(path, "/")) directories.push_back(target);
        // A job names its own directory as its output, and that may hold its final model.
        if (target->id && target->location != source.experiment && target->location != source.run)
          found.push_back(target);
      }
    }
    return found;
  }

  // A note in no experiment may speak of the run beside it, as `best.json` does of `models/`.
  [[nodiscard]] Targets homes_of(const Source& source) const {
    if (const Target* home = finder_.at(source.run.empty() ? source.experiment : source.run)) return {home};
    const bool is_note =
        source.mention.kind == MentionKind::best || !model::names_a_config(name_of(source.mention.source));
    return is_note && source.mention.kind != MentionKind::other ? finder_.runs_near(parent_of(source.mention.source))
                                                                : Targets();
  }

  [[nodiscard]] Targets own_targets(const Source& source, std::string_view path) const {
    Targets found;
    for (const std::string_view part : split(path, '/')) {
      if (all_digits(path) || !finder_.has_name(part) || !model::names_own_checkpoint(path, part, std::nullopt))
        continue;
      for (const Target* home : homes_of(source)) {
        for (const auto& [name, target] : with_key(home->by_name, part)) {
          if (source.mention.kind != MentionKind::base || !has_same_base(*target, source)) found.push_back(target);
        }
      }
    }
    return found;
  }

  // The first save of the source's own run that has this very score.
  [[nodiscard]] Targets targets_of_score(const Source& source, double score) const {
    Targets found;
    for (const Target* home : homes_of(source)) {
      Statement& row = index_.cached(R"(
        SELECT c.path FROM _run AS r CROSS JOIN _checkpoint AS c ON c.run_id = r.id CROSS JOIN _metric AS m ON m.checkpoint_id = c.id
        WHERE (r.path = ?1 OR r.experiment = ?1) AND m.log IS NULL AND m.value = ?2 AND c.step NOT NULL ORDER BY c.step LIMIT 1)");
      for (row.with(Path{home->location}, score); row.step();) found.push_back(finder_.at(row.path(0)));
    }
    return found;
  }

  // An adapter's `checkpoint-6` is not the base that it names itself.
  [[nodiscard]] bool has_same_base(const Target& target, const Source& source) const {
    return index_.cached("SELECT 1 FROM _mention WHERE owner = 0 AND holder = ? AND value = ?")
        .integer_for(target.id, source.mention.value)
        .has_value();
  }

  [[nodiscard]] Targets targets_at(std::string_view text, const Source& source) const {
    const NamedPath path(text);
    const auto is_known = [&](std::string_view part) { return finder_.has_name(part); };
    if (all_digits(text) || std::ranges::none_of(path.parts, is_known)) return {};
    std::set<std::string> bases = {"/"};
    if (path.is_relative) {
      bases = finder_.runs_of(source.experiment);
      bases.emplace(parent_of(source.mention.source));
      if (!source.experiment.empty()) bases.insert(source.experiment);
    }
    const bool may_resolve =
        !is_url(text) && !is_url(source.mention.source) && finder_.has_checkpoint_named_in(path.parts);
    Targets found;
    for (const std::string& base : bases) {
      const std::string location = path.from(base);
      finder_.add_around(location, found);
      if (may_resolve && found.empty()) finder_.add_around(resolve_location(location), found);
      // From a checkpoint's own directory, any relative path seems to lead into that checkpoint.
      std::erase_if(found, [&](const Target* one) {
        return one->id && one->id == source.checkpoint_id && one->location == base;
      });
    }
    // Any other relative path may be relative to the directory that the job ran in.
    if (found.empty() || !text.starts_with('.')) finder_.add_by_ending(path.parts, found);
    // Many jobs have a `seed_0/checkpoints`, and a path that fits the source's own means no other.
    const auto is_other = [&](const Target* one) { return one->experiment != source.experiment; };
    if (std::ranges::any_of(found, [&](const Target* one) { return one->id && !is_other(one); }))
      std::erase_if(found, is_other);
    return found;
  }

  // A step is one of the directories that its file names. Under a key such as `best_step`, it may be the run's own.
  [[nodiscard]] Targets targets_of_step(const Source& source, std::int64_t step, Targets directories) const {
    const model::Mention& mention = source.mention;
    const bool is_own = mention.kind == MentionKind::best || mention.kind == MentionKind::tracker;
    const bool is_in_use = mention.kind != MentionKind::other || words::kInUse.has_word_of(mention.name);
    if (is_own) directories.clear();
    if (is_in_use) std::ranges::copy(homes_of(source), std::back_inserter(directories));
    const bool is_epoch = words::kEpochInKey.has_word_of(mention.name);
    Targets found;
    for (const Target* directory : directories) {
      for (const auto& [number, target] : with_key(is_epoch ? directory->by_epoch : directory->by_step, step))
        found.push_back(target);
    }
    return found;
  }

  void store(const Source& source, Targets targets) {
    const model::Mention& mention = source.mention;
    std::ranges::sort(targets, {}, &Target::location);
    targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    const auto insert = [&](Amount target_id, const std::string* target) {
      Statement& row = index_.cached("INSERT INTO _pointer VALUES (?, ?, ?, ?, nullif(?, ''), ?, ?, nullif(?, ''))");
      row.run(Path{mention.source}, mention.name, mention.value, static_cast<int>(mention.kind),
              Path{source.experiment}, source.checkpoint_id, target_id,
              Path{target != nullptr ? std::string_view(*target) : ""});
    };
    for (const Target* target : targets) {
      if (target->id != source.checkpoint_id || mention.kind == MentionKind::best)
        insert(target->id, &target->location);
    }
    if (!targets.empty()) return;
    const auto last = last_targets_.find({source.experiment, mention.value});
    const bool was_checkpoint =
        mention.kind == MentionKind::tracker || (mention.kind != MentionKind::other && ends_like_step(mention.value));
    if (last != last_targets_.end() && (mention.kind != MentionKind::other || !all_digits(mention.value))) {
      insert(std::nullopt, &last->second);
    } else if (was_checkpoint) {
      insert(std::nullopt, nullptr);
    }
  }

  Connection& index_;
  TargetFinder finder_;
  std::map<std::pair<std::string, std::string>, std::string> last_targets_;  // By experiment and value.
};

}  // namespace

void refresh_pointers(Connection& index, bool have_runs_changed) {
  const bool is_stale =
      index.prepare("SELECT 1 FROM _state WHERE name = 'pointers_are_stale'").integer_for().has_value();
  if (!is_stale && !have_runs_changed) return;
  index.execute("DELETE FROM _state WHERE name = 'pointers_are_stale'");
  if (!index.prepare("SELECT 1 FROM _mention").integer_for()) return index.execute("DELETE FROM _pointer");

  // A config is read both for its experiment and for its folder, and min() takes the owner that knows more.
  Statement row = index.prepare(R"(
    SELECT m.source, m.name, m.value, m.kind, coalesce(c.experiment, r.experiment, e.path, ''), coalesce(r.path, ''), c.id,
           c.step IS NULL OR c.is_latest OR c.id = r.last_good_id, min(m.owner)
    FROM _mention AS m
    LEFT JOIN _checkpoint AS c ON m.owner = 0 AND c.id = m.holder
    LEFT JOIN _run AS r ON r.id = iif(m.owner = 1, m.holder, c.run_id)
    LEFT JOIN _reading AS g ON m.owner = 2 AND g.id = m.holder
    LEFT JOIN _folder AS f ON m.owner = 3 AND f.id = m.holder
    LEFT JOIN _experiment AS e ON e.path = coalesce(
      f.path, (SELECT experiment FROM _log_link WHERE reading_id = g.id AND (path IN (m.source, g.path) OR g.subject = 'configs')),
      (SELECT k.experiment FROM _reading AS o CROSS JOIN _log_link AS k ON k.reading_id = o.id
       WHERE o.path = g.path AND g.subject = 'configs' AND k.experiment NOT NULL),
      (SELECT experiment FROM _run WHERE path = g.path), iif(g.subject = 'configs', g.path, NULL))
    WHERE m.kind != ? GROUP BY m.source, m.name ORDER BY m.source, m.name)");
  PointerFinder finder(index);
  std::vector<Source> file;
  for (row.with(static_cast<int>(MentionKind::unfinished)); row.step();) {
    Source source{
        {row.path(0), std::string(row.text(1)), std::string(row.text(2)), static_cast<MentionKind>(row.integer(3))},
        row.path(4),
        row.path(5),
        row.amount(6),
        row.integer(7) != 0};
    // A Trainer's directory with its final model is a checkpoint of the folder above, but its files speak of its steps.
    const std::string_view directory = parent_of(source.mention.source);
    if (source.checkpoint_id && directory != source.run && finder.is_run(directory))
      source.experiment = source.run = directory;
    if (!file.empty() && file.front().mention.source != source.mention.source) finder.add_file(std::exchange(file, {}));
    if (!source.mention.name.ends_with('*')) {
      file.push_back(std::move(source));
    } else if (const std::string list = std::exchange(source.mention.value, ""); source.is_current) {
      for (const std::string_view member : split(list, '\n')) file.emplace_back(source).mention.value = member;
    }
  }
  finder.add_file(file);
}

// An old save names what was best at its time, which its trainer has since deleted. A base among the settings may have
// been only a starting point. A target outside the roots was forgotten, and may still exist. A pruned one went on
// purpose.
std::vector<LostTarget> lost_targets(Connection& index) {
  Statement row = index.prepare(R"(
    SELECT max(source), last_target, kind, experiment, name FROM _pointer AS p
    WHERE target_id IS NULL AND last_target NOT NULL
      AND CASE kind WHEN ?1 THEN source_id IS NULL OR source_id IN (SELECT last_good_id FROM _run WHERE experiment = p.experiment)
                    WHEN ?2 THEN source_id NOT NULL END
      AND NOT EXISTS (SELECT 1 FROM _removed WHERE path = p.last_target AND reason = 'pruned')
      AND EXISTS (SELECT 1 FROM _root WHERE instr(p.last_target || '/', rtrim(path, '/') || '/') = 1)
    GROUP BY experiment, last_target, kind, name)");
  std::vector<LostTarget> all;
  std::set<std::pair<std::string, std::string>> seen;
  for (row.with(static_cast<int>(MentionKind::best), static_cast<int>(MentionKind::base)); row.step();) {
    const bool is_best = static_cast<MentionKind>(row.integer(2)) == MentionKind::best;
    const bool is_setting = words::kSettingsInSave.has(split(row.text(4), '/').front()) ||
                            (model::names_a_config(name_of(row.text(0))) && !contains(name_of(row.text(0)), "adapter"));
    if ((!is_best && is_setting) || !seen.emplace(row.text(3), row.text(1)).second) continue;
    const model::Code code = is_best ? model::Code::best_is_gone : model::Code::base_is_gone;
    const std::string message = fmt::format("It names {} as {}, which was deleted or moved. {}", row.text(1),
                                            is_best ? "the best" : "its base", model::info_of(code).remedy);
    all.push_back({model::make_problem(code, row.path(0), message), row.path(1), row.optional_text(3)});
  }
  return all;
}

void add_mentions_of_stored_documents(Connection& index) {
  Statement row = index.prepare(R"(
    SELECT iif(checkpoint_id, 0, 1), iif(checkpoint_id, checkpoint_id, d.run_id), coalesce(c.path, r.path), d.name, json
    FROM _document AS d JOIN _json AS j ON j.id = d.json_id JOIN _run AS r ON r.id = d.run_id
    LEFT JOIN _checkpoint AS c ON c.id = d.checkpoint_id
    UNION ALL
    SELECT 2, g.id, g.path, name, json FROM _config_file JOIN _reading AS g ON g.id = reading_id JOIN _json AS j ON j.id = json_id)");
  while (row.step()) {
    std::vector<model::Mention> mentions;
    if (const auto document = json::Document::parse(row.text(4)))
      config::add_mentions(document->root(), child_of(row.path(2), row.path(3)), mentions);
    add_mentions(index, mentions, static_cast<MentionOwner>(row.integer(0)), row.integer(1));
  }
}

}  // namespace ckptdb::db
