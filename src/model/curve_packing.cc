#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "model/curve.h"
#include "util/byte_cursor.h"

// Indexes hold these bytes, so a change to them needs a migration. Steps and times are stored as differences.
namespace ckptdb::model {
namespace {

enum CurveFlag : std::uint8_t { kIsFloat32 = 1, kHasTimes = 2, kIsEpoch = 4, kWasCut = 8, kCountIsUnknown = 16 };

bool fits_float32(const Stretch& one) {
  return std::ranges::all_of(std::array{one.first, one.last, one.low, one.high}, [](const Point& point) {
    return !point.is_finite() || (std::abs(point.value) < 1e38 && static_cast<float>(point.value) == point.value);
  });
}

}  // namespace

class Packer {
 public:
  std::string bytes;

  void add(std::string_view name, const Curve& curve) {
    const bool was_cut = curve.hidden_count_ != 0 || curve.hidden_low_ != INFINITY || curve.hidden_high_ != -INFINITY;
    flags_ = (std::ranges::all_of(curve.stretches, fits_float32) ? kIsFloat32 : 0) |
             (curve.last().time_ms != 0 ? kHasTimes : 0) | (curve.is_epoch ? kIsEpoch : 0) | (was_cut ? kWasCut : 0) |
             (curve.is_count_known_ ? 0 : kCountIsUnknown);
    before_ = {};
    number(name.size());
    bytes += name;
    number(flags_);
    number(static_cast<std::uint64_t>(curve.axis));
    number(curve.width);
    if (was_cut) {
      number(curve.hidden_count_);
      fixed(std::bit_cast<std::uint64_t>(curve.hidden_low_), 8);
      fixed(std::bit_cast<std::uint64_t>(curve.hidden_high_), 8);
    }
    number(curve.stretches.size());
    for (const Stretch& one : curve.stretches) {
      if (curve.width > 1) number(2 * one.count + (one.bad.is_finite() ? 0 : 1));
      point(one.first, true);
      if (one.count == 1) continue;
      point(one.low, false);
      point(one.high, false);
      point(one.last, true);
      if (one.bad.is_finite()) continue;
      point(one.bad, false);
      number(one.leading_gap);
      number(one.longest_gap);
    }
  }

 private:
  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
    bytes += static_cast<char>(value);
  }

  void fixed(std::uint64_t value, int width) {
    for (; width > 0; --width, value >>= 8U) bytes += static_cast<char>(value);
  }

  void difference(std::int64_t value, std::int64_t& before) {
    const std::uint64_t change = static_cast<std::uint64_t>(value) - std::exchange(before, value);
    number((change << 1U) ^ (0 - (change >> 63U)));
  }

  void point(const Point& one, bool with_time) {
    difference(one.step, before_.step);
    (flags_ & kIsFloat32) != 0 ? fixed(std::bit_cast<std::uint32_t>(static_cast<float>(one.value)), 4)
                               : fixed(std::bit_cast<std::uint64_t>(one.value), 8);
    if (with_time && (flags_ & kHasTimes) != 0) difference(one.time_ms, before_.time_ms);
  }

  unsigned flags_ = 0;
  Point before_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : in_(bytes) {}

  Curves read(std::int64_t log) && {
    Curves curves;
    while (in_.remaining() > 0) {
      const std::string_view name = in_.bytes(in_.varint());
      Curve curve = next_curve(log);
      if (!in_.failed() && !curve.stretches.empty()) curves.emplace(name, std::move(curve));
    }
    return curves;
  }

 private:
  Curve next_curve(std::int64_t log) {
    Curve curve;
    before_ = {};
    flags_ = in_.byte();
    curve.axis = static_cast<Axis>(std::min<int>(in_.byte(), 2));
    curve.width = number();
    curve.is_epoch = (flags_ & kIsEpoch) != 0;
    curve.is_count_known_ = (flags_ & kCountIsUnknown) == 0;
    if ((flags_ & kWasCut) != 0) {
      curve.hidden_count_ = number();
      curve.hidden_low_ = std::bit_cast<double>(in_.little_endian(8));
      curve.hidden_high_ = std::bit_cast<double>(in_.little_endian(8));
    }
    for (std::uint64_t left = in_.varint(); left > 0 && !in_.failed(); --left) {
      const std::int64_t head = curve.width > 1 ? number() : 2;
      Stretch& one = curve.stretches.emplace_back(Stretch::of(point(true), log));
      one.count = head / 2;
      if (one.count == 1) continue;
      one.low = point(false);
      one.high = point(false);
      one.last = point(true);
      if (head % 2 == 0) continue;
      one.bad = point(false);
      one.leading_gap = number();
      one.longest_gap = number();
    }
    return curve;
  }

  std::int64_t number() { return static_cast<std::int64_t>(in_.varint()); }

  std::int64_t difference(std::int64_t& before) {
    const std::uint64_t coded = in_.varint();
    return before =
               static_cast<std::int64_t>(static_cast<std::uint64_t>(before) + ((coded >> 1U) ^ (0 - (coded & 1U))));
  }

  Point point(bool with_time) {
    Point one{difference(before_.step)};
    one.value = (flags_ & kIsFloat32) != 0 ? std::bit_cast<float>(static_cast<std::uint32_t>(in_.little_endian(4)))
                                           : std::bit_cast<double>(in_.little_endian(8));
    if (with_time && (flags_ & kHasTimes) != 0) one.time_ms = difference(before_.time_ms);
    return one;
  }

  ByteCursor in_;
  unsigned flags_ = 0;
  Point before_;
};

std::string pack(const Curves& curves) {
  Packer packer;
  for (const auto& [name, curve] : curves) packer.add(name, curve);
  return std::move(packer.bytes);
}

Curves unpack(std::string_view bytes, std::int64_t log) { return Unpacker(bytes).read(log); }

}  // namespace ckptdb::model
