#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/json.h"
#include "kit/messages/long_values.h"
#include "model/columns.h"

// What the writers of all formats build their JSON with. It is inline, being run for every value.

namespace tailrace::format {

// Appends `input` as a JSON string even if it is not UTF-8, as names in a damaged log may not be.
void append_any_string(std::string& out, std::string_view input);
// The same, but an empty one is null.
void append_name(std::string& out, std::string_view name);

// Text that many lines share. Spare bytes follow it, so that it can be copied in whole blocks.
class Fragment {
 public:
  static constexpr std::size_t kBlock = 32;

  explicit Fragment(std::string text = "") : padded_(std::move(text)), size_(padded_.size()) {
    padded_.append(kBlock, ' ');
  }

  [[nodiscard]] std::string_view text() const { return {padded_.data(), size_}; }

 private:
  std::string padded_;
  std::size_t size_;
};

// Copies `input` in blocks of `kSize` bytes, of which it has at least one, and tells whether JSON
// can hold it without escapes.
template <std::size_t kSize>
bool copy_plain_blocks(char* out, std::string_view input) {
  using Block [[gnu::vector_size(16)]] = unsigned char;
  using Halves [[gnu::vector_size(16)]] = std::uint64_t;
  // Flipping a bit moves the quote next to the control characters, so one minimum finds both.
  Block least = Block{} + 0xff;
  Halves backslashes{};
  const auto copy = [&](std::size_t at) {
    Block block = Block{} + ' ';
    std::memcpy(&block, input.data() + at, kSize);
    std::memcpy(out + at, &block, kSize);
    const Block flipped = block ^ 2;
    least = flipped < least ? flipped : least;
    backslashes |= std::bit_cast<Halves>(block == '\\');
  };
  for (std::size_t at = 0; at + kSize < input.size(); at += kSize) copy(at);
  copy(input.size() - kSize);
  const Halves special = backslashes | std::bit_cast<Halves>(least <= ('"' ^ 2));
  return (special[0] | special[1]) == 0;
}

inline bool copy_plain(char* out, std::string_view input) {
  if (input.size() >= 16) return copy_plain_blocks<16>(out, input);
  if (input.size() >= 8) return copy_plain_blocks<8>(out, input);
  bool plain = true;
  for (const unsigned char byte : input) {
    plain &= byte >= ' ' && byte != '"' && byte != '\\';
    *out++ = static_cast<char>(byte);
  }
  return plain;
}

// The eight decimal digits of a number under 100,000,000, a byte each and the first one lowest.
// Each step halves every group at once, dividing by a multiplication.
constexpr std::uint64_t eight_digits(std::uint64_t number) {
  const std::uint64_t fours = number / 10'000 | number % 10'000 << 32;
  const std::uint64_t hundreds = fours * 10'486 >> 20 & 0x7f'0000'007f;
  const std::uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
  const std::uint64_t tens = pairs * 103 >> 10 & 0x000f'000f'000f'000f;
  return tens | (pairs - tens * 10) << 8;
}

// Writes the many small parts of a line into a string's spare room, since each append would be a
// call and a check. While it lives, the string is reached only through `direct`.
class Line {
 public:
  // With `long_values`, those are listed there and left out of the string.
  explicit Line(std::string& out, LongValues* long_values = nullptr)
      : out_(out), long_values_(long_values) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() { direct(); }

  // The output, up to date, for parts that are rare or large.
  std::string& direct() {
    if (next_ != nullptr) set_size(out_, next_ - out_.data());
    next_ = end_ = nullptr;
    return out_;
  }

  // For literals, whose size the compiler knows.
  [[gnu::always_inline]] void put(std::string_view small) {
    if (small.empty()) return;
    char* start = room(small.size());
    std::memcpy(start, small.data(), small.size());
    next_ = start + small.size();
  }

  void put(const Fragment& fragment) {
    const std::string_view text = fragment.text();
    char* start = room(text.size() + Fragment::kBlock);
    for (std::size_t at = 0; at < text.size(); at += Fragment::kBlock) {
      std::memcpy(start + at, text.data() + at, Fragment::kBlock);
    }
    next_ = start + text.size();
  }

  template <typename Number, typename... Style>
  void put_number(Number number, Style... style) {
    if constexpr (std::is_integral_v<Number> && sizeof(Number) <= sizeof(std::uint64_t)) {
      if (static_cast<std::uint64_t>(number) < kNineDigits) return put_short(number);
      if (number > 0) {
        next_ = print_long(room(kNumberBytes), number);
        return;
      }
    }
    char* start = room(kNumberBytes);
    next_ = print_number(start, number, style...);
  }

  // The last `count` digits, from 1 to 8, of a number under 100,000,000.
  void put_padded(std::uint64_t number, int count) {
    next_ = print_last(room(8), eight_digits(number), count);
  }

  void put_string(std::string_view utf8) {
    if (utf8.size() <= kLongestGuess) {
      char* start = room(utf8.size() + 2);
      if (copy_plain(start + 1, utf8)) {
        start[0] = start[utf8.size() + 1] = '"';
        next_ = start + utf8.size() + 2;
        return;
      }
    }
    append_json_string(direct(), utf8);
  }

  // For the bytes of a row's value, which outlive the line. If this is false, the caller has to
  // spell them.
  [[gnu::always_inline]] bool leave_out(std::string_view bytes, LongValue::Spelling spelling) {
    if (bytes.size() < kLongValueBytes || long_values_ == nullptr) [[likely]] {
      return false;
    }
    list(*long_values_, {direct().size(), bytes, spelling});
    return true;
  }

 private:
  static constexpr std::size_t kNumberBytes = 32;
  static constexpr std::uint64_t kNineDigits = 100'000'000;  // The first number that has so many.
  // A longer string is not copied in the hope that it needs no escapes.
  static constexpr std::size_t kLongestGuess = 1024;

  [[gnu::noinline]] static void list(LongValues& long_values, const LongValue& value) {
    long_values.push_back(value);
  }

  // Leaves the bytes as they are.
  static void set_size(std::string& out, std::size_t size) {
    out.resize_and_overwrite(size, [size](char*, std::size_t) { return size; });
  }

  // Returns the spare room, of at least `size` bytes.
  [[gnu::noinline]] static std::span<char> widen(std::string& out, const char* next,
                                                 std::size_t size) {
    const std::size_t used = next != nullptr ? next - out.data() : out.size();
    set_size(out, used);
    set_size(out, std::max(out.capacity(), used + size));
    return std::span(out).subspan(used);
  }

  template <typename Number, typename... Style>
  [[gnu::noinline]] static char* print_number(char* start, Number number, Style... style) {
    return std::to_chars(start, start + kNumberBytes, number, style...).ptr;
  }

  [[gnu::always_inline]] char* room(std::size_t size) {
    if (size > static_cast<std::size_t>(end_ - next_)) [[unlikely]] {
      const std::span<char> spare = widen(out_, next_, size);
      next_ = spare.data();
      end_ = next_ + spare.size();
    }
    return next_;
  }

  // These write eight bytes, of which they keep the last `count` digits, or all but leading zeros.
  static char* print_last(char* start, std::uint64_t digits, int count) {
    const std::uint64_t printed = (digits | 0x3030'3030'3030'3030) >> 8 * (8 - count);
    std::memcpy(start, &printed, sizeof(printed));
    return start + count;
  }

  static char* print_short(char* start, std::uint64_t number) {
    const std::uint64_t digits = eight_digits(number);
    return print_last(start, digits, 8 - std::countr_zero(digits | std::uint64_t{1} << 56) / 8);
  }

  // For nine digits or more, as in the six times that each of Debezium's messages has.
  [[gnu::noinline]] static char* print_long(char* start, std::uint64_t number) {
    const std::uint64_t high = number / kNineDigits;
    if (high < kNineDigits) {
      start = print_short(start, high);
    } else {
      start = print_short(start, high / kNineDigits);
      start = print_last(start, eight_digits(high % kNineDigits), 8);
    }
    return print_last(start, eight_digits(number % kNineDigits), 8);
  }

  void put_short(std::uint64_t number) { next_ = print_short(room(8), number); }

  std::string& out_;
  LongValues* const long_values_;
  char* next_ = nullptr;  // Null while `out_` has its true size.
  char* end_ = nullptr;
};

template <typename Number>
void put_floating(Line& line, Number number) {
  if (!std::isfinite(number)) [[unlikely]] {
    line.direct() += std::isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (number == 0 && std::signbit(number)) [[unlikely]] {
    // Readers take -0 for an integer, and lose the sign.
    line.put("-0.0");
  } else if (std::abs(number) >= (sizeof(Number) == 4 ? 0x1p24 : 0x1p53)) {
    // The plain form of so large a number has all its digits, not the fewest that identify it.
    line.put_number(number, std::chars_format::scientific);
  } else if (std::abs(number) >= 1) {
    line.put_number(number, std::chars_format::fixed);
  } else {
    line.put_number(number);
  }
}

inline void append_base64_string(std::string& out, std::string_view bytes) {
  out += '"';
  append_base64(out, bytes);
  out += '"';
}

// `bytes` are those of a row's value.
inline void put_base64(Line& line, std::string_view bytes) {
  if (line.leave_out(bytes, LongValue::Spelling::kBase64String)) return;
  append_base64_string(line.direct(), bytes);
}

inline void put_raw_text(Line& line, const Column& column, std::string_view bytes) {
  std::string& out = line.direct();
  out += "{\"charset\":";
  append_name(out, column.charset);
  out += ",\"base64\":";
  put_base64(line, bytes);
  line.direct() += '}';
}

// As Tailrace's own format spells it.
inline void put_value(Line& line, const Column& column, const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kSigned:
      if (column.length == 1 && is_boolean(column)) {
        return value.as_signed() == 0 ? line.put("false") : line.put("true");
      }
      return line.put_number(value.as_signed());
    case Value::Kind::kUnsigned:
      return line.put_number(value.as_unsigned());
    case Value::Kind::kFloat:
      return put_floating(line, value.as_float());
    case Value::Kind::kDouble:
      return put_floating(line, value.as_double());
    case Value::Kind::kDecimal:
    case Value::Kind::kText:
      if (line.leave_out(value.bytes(), LongValue::Spelling::kString)) return;
      return line.put_string(value.bytes());
    case Value::Kind::kBytes:
      return put_base64(line, value.bytes());
    case Value::Kind::kRawText:
      return put_raw_text(line, column, value.bytes());
    case Value::Kind::kAbsent:
    case Value::Kind::kNull:
      return line.put("null");
  }
}

}  // namespace tailrace::format
