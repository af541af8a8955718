#include "checkpoint/step_names.h"

#include <algorithm>
#include <string>
#include <vector>

#include "model/step_words.h"
#include "util/text.h"

namespace ckptdb::checkpoint {
namespace {

using frameworks::StepName;
using model::Counts;
using model::what_it_counts;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_separator(char c) { return c == '_' || c == '-' || c == '=' || c == '.' || c == ' '; }

// These number things that exist side by side, so that none replaces another.
bool numbers_siblings(std::string_view word) {
  return is_one_of(word, {"seed",   "seeds", "fold",  "trial",  "rank",    "version", "v",          "run",    "exp",
                          "job",    "task",  "id",    "rep",    "repeat",  "replica", "attempt",    "member", "split",
                          "shard",  "part",  "chunk", "worker", "process", "proc",    "host",       "node",   "gpu",
                          "device", "fsdp",  "layer", "expert", "lr",      "variant", "experiment", "of"});
}

// After one of these, a step word names a setting of the experiment, as in `max_iter_100`.
bool makes_a_setting(std::string_view word) {
  return is_one_of(word, {"n", "num", "max", "min", "total", "warmup", "from", "every", "per", "time"});
}

bool is_metric_word(std::string_view word) {
  return is_one_of(word, {"loss", "acc",   "accuracy", "score", "metric", "reward", "return", "error", "err",
                          "auc",  "auroc", "map",      "iou",   "miou",   "dice",   "ppl",    "wer",   "cer",
                          "bleu", "psnr",  "ssim",     "fid",   "mse",    "mae",    "rmse",   "val"});
}

// People add these to a checkpoint that they set aside.
bool marks_a_copy(std::string_view word) {
  return is_one_of(word, {"bak", "backup", "old", "orig", "keep", "copy", "best", "final", "tmp"});
}

// The length of `name` without up to two extensions, as in `.pth.tar`.
std::size_t stem_length(std::string_view name) {
  for (int left = 2; left > 0; --left) {
    const std::size_t dot = name.rfind('.');
    if (dot == std::string_view::npos || dot == 0 || dot + 1 == name.size()) break;
    const std::string extension = lowercase(name.substr(dot + 1));
    if (!(std::ranges::all_of(extension, is_letter) || extension == "h5") || marks_a_copy(extension)) break;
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
    if (const Number* step = number_after_step_word()) return {step->whole, series_of(*step), is_certain(*step)};
    if (ends_in_step()) return {numbers_.back().whole, without(numbers_.back())};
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

  [[nodiscard]] bool is_certain(const Number& step) const {
    if (makes_a_setting(step.word_before_that)) return false;
    const std::string_view rest = stem_.substr(numbers_.back().end);
    return rest.empty() || is_one_of(lowercase(rest.substr(1)), {"ema", "model", "params", "state", "optimizer"});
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
    return follows_number(last) && is_one_of(numbers_[last - 1].word, {"q", "iq", "tq"}) && numbers_[last].whole < 10;
  }

  [[nodiscard]] bool ends_in_step() const {
    if (numbers_.empty()) return false;
    const Number& last = numbers_.back();
    if (!last.whole || last.end != stem_.size() || numbers_siblings(last.word)) return false;
    const char before = last.start > 0 ? stem_[last.start - 1] : '_';
    const bool names_weights = is_one_of(last.word, {"model", "weights", "params", "state", "snapshot"});
    return (before == '_' || (before == '-' && names_weights)) && !ends_in_time() && !ends_in_quantisation();
  }

  [[nodiscard]] std::string without(const Number& number) const {
    return std::string(name_.substr(0, number.cut)).append(name_.substr(number.end));
  }

  // The epoch and the metrics change with the step, so they are no part of the series.
  [[nodiscard]] std::string series_of(const Number& step) const {
    std::string series;
    std::size_t done = 0;
    for (const Number& number : numbers_) {
      const bool is_metric = !number.whole && is_metric_word(number.word);
      if (&number != &step && number.word != "epoch" && !is_metric) continue;
      series += name_.substr(done, number.cut - done);
      done = number.end;
    }
    return series.append(name_.substr(done));
  }

  std::string_view name_;
  std::string_view stem_;
  std::vector<Number> numbers_;
};

}  // namespace

StepName common_step(std::string_view name) {
  // Nearly all names in an archive are one of these two kinds.
  if (std::ranges::none_of(name, is_digit)) return {std::nullopt, std::string(name)};
  if (name.size() < 8 && all_digits(name)) return {parse_digits(name), ""};
  return NameParser(name).parse();
}

StepName last_number_as_step(std::string_view name) { return NameParser(name).last_number(); }

bool is_bare_number(std::string_view name) { return all_digits(name.substr(0, stem_length(name))); }

bool is_name_for_checkpoints(std::string_view name) {
  std::string text = lowercase(name);
  if (text.ends_with("dir")) text.resize(text.size() - 3);
  std::string_view word = word_before(text, text.size());
  if (word.ends_with('s')) word.remove_suffix(1);
  return what_it_counts(word) == Counts::saves;
}

}  // namespace ckptdb::checkpoint
