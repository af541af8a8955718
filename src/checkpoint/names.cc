#include "checkpoint/names.h"

#include <algorithm>
#include <vector>

#include "model/frameworks.h"
#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::checkpoint {
namespace {

using words::Counts;
using words::what_it_counts;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_separator(char c) { return c == '_' || c == '-' || c == '=' || c == '.' || c == ' '; }

// The length of `name` without up to two extensions, as in `.pth.tar`.
std::size_t stem_length(std::string_view name) {
  for (int left = 2; left > 0; --left) {
    const std::size_t dot = name.rfind('.');
    if (dot == std::string_view::npos || dot == 0 || dot + 1 == name.size()) break;
    const std::string extension = lowercase(name.substr(dot + 1));
    if (!(std::ranges::all_of(extension, is_letter) || is_one_of(extension, {"bz2", "tbz2"}) ||
          words::kHdf5File.has("." + extension)) ||
        words::kSetAside.has(extension))
      break;
    name = name.substr(0, dot);
  }
  return name.size();
}

std::size_t end_of_digits(std::string_view text, std::size_t from) {
  return std::min(text.find_first_not_of("0123456789", from), text.size());
}

std::size_t without_separator(std::string_view text, std::size_t end) {
  return end > 0 && is_separator(text[end - 1]) ? end - 1 : end;
}

// The letters that end at `end`, or one separator before it.
std::string_view word_before(std::string_view text, std::size_t end) {
  end = without_separator(text, end);
  std::size_t start = end;
  while (start > 0 && is_letter(text[start - 1])) --start;
  return text.substr(start, end - start);
}

// A number in a name, which may have a fraction.
struct Number {
  std::size_t cut;  // Where its separator starts, or else its digits.
  std::size_t start;
  std::size_t end;
  std::string word;  // The word before it, in lower case.
  std::string word_before_that;
  Amount whole;  // Nothing for `1.5` and `7b`.
};

std::vector<Number> numbers_in(std::string_view stem) {
  std::vector<Number> numbers;
  for (std::size_t start = 0; (start = stem.find_first_of("0123456789", start)) != std::string_view::npos;) {
    std::size_t end = end_of_digits(stem, start);
    if (end + 1 < stem.size() && stem[end] == '.' && is_digit(stem[end + 1])) end = end_of_digits(stem, end + 1);
    const std::string_view word = word_before(stem, start);
    const bool has_unit = end < stem.size() && is_letter(stem[end]);
    numbers.push_back({without_separator(stem, start), start, end, lowercase(word),
                       lowercase(word_before(stem, word.data() - stem.data())),
                       has_unit ? std::nullopt : parse_digits(stem.substr(start, end - start))});
    start = end;
  }
  if (model::kEpochThenStep.has(stem)) std::tie(numbers[0].word, numbers[1].word) = std::pair("epoch", "step");
  return numbers;
}

bool is_between(std::string_view digits, std::int64_t low, std::int64_t high) {
  const Amount value = parse_digits(digits);
  return value >= low && value <= high;
}

// `20260711`, with or without a time of day after it.
bool starts_with_date(std::string_view digits) {
  return digits.size() >= 8 && is_between(digits.substr(0, 4), 2015, 2039) && is_between(digits.substr(4, 2), 1, 12) &&
         is_between(digits.substr(6, 2), 1, 31);
}

// A date, or the Unix time in the 2020s in seconds or a finer unit.
bool is_timestamp(std::string_view digits) {
  const std::size_t size = digits.size();
  if (size <= 14 && size % 2 == 0 && starts_with_date(digits)) return true;
  return size >= 10 && size % 3 == 1 && is_between(digits.substr(0, 3), 158, 189);
}

class NameParser {
 public:
  explicit NameParser(std::string_view name)
      : name_(name), stem_(name.substr(0, stem_length(name))), numbers_(numbers_in(stem_)) {}

  [[nodiscard]] StepName parse() const {
    if (const Number* step = number_after_step_word())
      return {step->whole, series_of(*step), is_certain(*step), unit_of(*step), epoch_beside(*step)};
    if (ends_in_step()) return {numbers_.back().whole, without(numbers_.back())};
    if (const Number* epoch = number_before_scores())
      return {epoch->whole, series_of(*epoch), model::kEpochThenScore.has(name_)};
    if (const Number* step = number_before_rank()) return {step->whole, without(*step)};
    return {std::nullopt, std::string(name_)};
  }

  [[nodiscard]] StepName last_number() const {
    const auto last = std::find_if(numbers_.rbegin(), numbers_.rend(), [](const Number& one) { return one.whole; });
    if (last == numbers_.rend()) return {std::nullopt, std::string(name_)};
    return {last->whole, without(*last), true};
  }

 private:
  [[nodiscard]] std::string_view digits_of(const Number& number) const {
    return stem_.substr(number.start, number.end - number.start);
  }

  // Whether only a separator lies between the number at `index` and the one before it.
  [[nodiscard]] bool follows_number(std::size_t index) const {
    return index > 0 && index < numbers_.size() && numbers_[index - 1].end == numbers_[index].cut;
  }

  [[nodiscard]] const Number* number_after_step_word() const {
    const Number* best = nullptr;
    for (std::size_t i = 0; i < numbers_.size(); ++i) {
      const Number& number = numbers_[i];
      const Counts counts = what_it_counts(number.word);
      // In `ckpt_3_1000` and `ckpt-2026-07-11`, the word may not be about the first number.
      const bool starts_a_row = follows_number(i + 1) && numbers_[i + 1].whole;
      if (counts == Counts::nothing || !number.whole || starts_a_row) continue;
      if (counts == Counts::saves && is_timestamp(digits_of(number))) continue;
      if (best == nullptr || counts >= what_it_counts(best->word)) best = &number;
    }
    return best;
  }

  [[nodiscard]] std::optional<model::StepUnit> unit_of(const Number& step) const {
    const Counts counts = what_it_counts(step.word);
    if (counts == Counts::saves)
      return model::kCountsSaves.has(name_) ? std::optional(model::StepUnit::save) : std::nullopt;
    return counts == Counts::steps ? model::StepUnit::step : model::StepUnit::epoch;
  }

  [[nodiscard]] Amount epoch_beside(const Number& step) const {
    const auto is_epoch = [&](const Number& one) { return &one != &step && words::kEpoch.has(one.word); };
    const auto found = std::ranges::find_if(numbers_, is_epoch);
    return found != numbers_.end() ? found->whole : std::nullopt;
  }

  [[nodiscard]] bool is_unnamed_score(const Number& number) const {
    return contains(digits_of(number), ".") && model::kMayNameScores.has(name_);
  }

  // As in `weights.03-0.41.h5` and `cp-0003.keras`.
  [[nodiscard]] const Number* number_before_scores() const {
    if (!model::kMayNameScores.has(name_) || numbers_.empty() || numbers_.back().end != stem_.size()) return nullptr;
    const auto epoch =
        std::find_if(numbers_.rbegin(), numbers_.rend(), [&](auto& one) { return !is_unnamed_score(one); });
    if (epoch == numbers_.rend() || !epoch->whole || words::kSibling.has(epoch->word)) return nullptr;
    if (model::kEpochThenScore.has(name_)) return &*epoch;
    const bool stands_apart = epoch->cut < epoch->start || (epoch->start == 0 && epoch != numbers_.rbegin());
    const bool is_time = epoch == numbers_.rbegin() ? ends_in_time() : is_timestamp(digits_of(*epoch));
    return stands_apart && !is_time ? &*epoch : nullptr;
  }

  // As in `optim_002000_rank0`. A shorter number more often counts models or ranks.
  [[nodiscard]] const Number* number_before_rank() const {
    constexpr std::size_t kFewestDigits = 4;
    if (numbers_.size() < 2 || numbers_.back().word != "rank" || numbers_.back().end != stem_.size()) return nullptr;
    const Number& step = numbers_[numbers_.size() - 2];
    const bool is_step = step.whole && digits_of(step).size() >= kFewestDigits && !is_timestamp(digits_of(step)) &&
                         words::kBeforeJoinedStep.has(step.word);
    return is_step ? &step : nullptr;
  }

  [[nodiscard]] bool is_certain(const Number& step) const {
    if (words::kSettingOfSteps.has(step.word_before_that)) return false;
    const std::string_view rest = stem_.substr(numbers_.back().end);
    return rest.empty() || words::kAfterStep.has(lowercase(rest.substr(1)));
  }

  // Whether the numbers at the end of the name are a date or a time, as in `20260711_173000` and `2026_07_11`.
  [[nodiscard]] bool ends_in_time() const {
    std::size_t first = numbers_.size() - 1;
    while (follows_number(first)) --first;
    const std::string_view last = digits_of(numbers_.back());
    const bool may_be_time_of_day = last.size() == 2 || last.size() == 4 || last.size() == 6;
    for (std::size_t i = first; i + 1 < numbers_.size() && may_be_time_of_day; ++i) {
      const std::string_view digits = digits_of(numbers_[i]);
      if (starts_with_date(digits)) return true;
      const bool starts_three = i + 2 < numbers_.size() && digits_of(numbers_[i + 1]).size() == 2;
      if (starts_three && (digits.size() == 2 || (digits.size() == 4 && is_between(digits, 2015, 2039)))) return true;
    }
    return is_timestamp(last);
  }

  // `Q8_0` and `IQ4_1` are kinds of quantisation.
  [[nodiscard]] bool ends_in_quantisation() const {
    const std::size_t last = numbers_.size() - 1;
    return follows_number(last) && words::kQuantisation.has(numbers_[last - 1].word) && numbers_[last].whole < 10;
  }

  [[nodiscard]] bool ends_in_step() const {
    if (numbers_.empty()) return false;
    const Number& last = numbers_.back();
    if (!last.whole || last.end != stem_.size() || words::kSibling.has(last.word)) return false;
    const char before = last.start > 0 ? stem_[last.start - 1] : '_';
    const bool names_weights = words::kBeforeHyphenedStep.has(last.word);
    constexpr std::size_t kFewestJoinedDigits = 5;
    const bool is_joined =
        is_letter(before) && words::kBeforeJoinedStep.has(last.word) && digits_of(last).size() >= kFewestJoinedDigits;
    return (before == '_' || (before == '-' && names_weights) || is_joined) && !ends_in_time() &&
           !ends_in_quantisation();
  }

  [[nodiscard]] std::string without(const Number& number) const {
    return std::string(name_.substr(0, number.cut)).append(name_.substr(number.end));
  }

  // The epoch and the metrics change with the step, so they are no part of the series.
  [[nodiscard]] std::string series_of(const Number& step) const {
    const std::vector<model::NamedScore> scores = model::scores_in_name(stem_);
    std::string series;
    std::size_t done = 0;
    for (const Number& number : numbers_) {
      const auto score = std::ranges::find_if(
          scores, [&](const auto& one) { return one.start <= number.start && number.end <= one.end; });
      const bool is_metric = score != scores.end() || (!number.whole && words::kMetric.has(number.word)) ||
                             (number.start > step.start && number.word.empty() && is_unnamed_score(number));
      if (number.start < done || (&number != &step && !words::kEpoch.has(number.word) && !is_metric)) continue;
      series += name_.substr(
          done, std::max(done, score != scores.end() ? without_separator(name_, score->start) : number.cut) - done);
      done = score != scores.end() ? score->end : number.end;
    }
    return series.append(name_.substr(done));
  }

  std::string_view name_;
  std::string_view stem_;
  std::vector<Number> numbers_;
};

}  // namespace

std::string_view final_name(std::string_view name) {
  for (const model::Framework& framework : model::frameworks()) {
    // An item's temporary name may follow that of its save.
    while (const std::optional<std::string_view> shorter = framework.unfinished.match(name)) name = *shorter;
  }
  return name;
}

StepName parse_step(std::string_view name) {
  // Fast paths: nearly all names in an archive are either a short number or have no digit.
  if (name.size() < 8 && all_digits(name)) return {parse_digits(name), ""};
  name = final_name(name);
  if (std::ranges::none_of(name, is_digit) || model::is_known_for(model::kNoStep, name))
    return {std::nullopt, std::string(name)};

  for (const model::Framework& framework : model::frameworks()) {
    const std::optional<std::string_view> digits = framework.steps.match(name);
    if (digits)
      return {parse_digits(*digits), std::string(name.substr(0, without_separator(name, digits->data() - name.data()))),
              true};
  }
  return NameParser(name).parse();
}

StepName last_number_as_step(std::string_view name) { return NameParser(final_name(name)).last_number(); }

bool is_vouched_for(std::string_view location, const model::RootOptions& options) {
  return std::ranges::any_of(options.steps, [&](const std::string& glob) {
    // A glob with N components is matched against the last N of the path, so it means the same under any root.
    std::string path(final_name(name_of(location)));
    std::string_view above = parent_of(location);
    for (auto left = std::ranges::count(glob, '/'); left > 0; --left, above = parent_of(above)) {
      path = child_of(is_top(above) ? "/" : name_of(above), path);
    }
    return glob_matches(glob, path);
  });
}

StepName step_at(std::string_view location, const model::RootOptions& options) {
  StepName name = parse_step(name_of(location));
  if (!is_vouched_for(location, options)) return name;
  if (!name.step) return last_number_as_step(name_of(location));
  name.is_certain = true;
  return name;
}

bool is_bare_number(std::string_view name) { return all_digits(name.substr(0, stem_length(name))); }

bool is_name_for_checkpoints(std::string_view name) {
  std::string text = lowercase(name);
  if (text.ends_with("dir")) text.resize(text.size() - 3);
  std::string_view word = word_before(text, text.size());
  if (word.ends_with('s')) word.remove_suffix(1);
  return what_it_counts(word) == Counts::saves;
}

bool names_weights_or_their_state(std::string_view name) {
  const std::optional<normalise::Wrapper> wrapper = normalise::as_wrapper(name);
  return words::kModelKey.has(name) || (wrapper && wrapper->role != model::Role::rng);
}

bool is_usual_item_name(std::string_view name) {
  name = final_name(name);
  return normalise::as_wrapper(name) || words::kContainer.has(name) || words::kDefaultItem.has(name) ||
         words::kArraysItem.has(name);
}

}  // namespace ckptdb::checkpoint
