#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

// Tests of single bytes, and of runs of them, that no locale changes.

namespace tailrace {

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

// An ASCII letter or digit.
constexpr bool is_alphanumeric(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// False for the later bytes of a character in UTF-8.
constexpr bool starts_character(char byte) {
  return (byte & 0xC0) != 0x80;
}

inline std::size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, starts_character);
}

inline bool is_ascii(std::string_view bytes) {
  using Words [[gnu::vector_size(16)]] = std::uint64_t;
  // The last block overlaps the one before it.
  const auto gather = [&]<typename Block>(Block all) {
    const char* last = bytes.data() + bytes.size() - sizeof(Block);
    std::memcpy(&all, last, sizeof(Block));
    for (const char* at = bytes.data(); at < last; at += sizeof(Block)) {
      Block block;
      std::memcpy(&block, at, sizeof(Block));
      all |= block;
    }
    return all;
  };
  std::uint64_t seen = 0;
  if (bytes.size() >= sizeof(Words)) {
    const Words words = gather(Words{});
    seen = words[0] | words[1];
  } else if (bytes.size() >= sizeof(seen)) {
    seen = gather(seen);
  } else {
    for (const unsigned char byte : bytes) seen |= byte;
  }
  return (seen & 0x8080808080808080) == 0;
}

// True for the empty text.
inline bool all_digits(std::string_view input) {
  return std::ranges::all_of(input, is_digit);
}

// Whether `input` is `pattern` with a digit for each 0.
inline bool has_form(std::string_view input, std::string_view pattern) {
  return std::ranges::equal(input, pattern, [](char c, char wanted) {
    return wanted == '0' ? is_digit(c) : c == wanted;
  });
}

}  // namespace tailrace
