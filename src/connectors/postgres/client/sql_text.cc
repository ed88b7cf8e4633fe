#include "connectors/postgres/client/sql_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/bytes.h"
#include "base/quoting.h"

namespace tailrace::postgres {
namespace {

// For each byte that COPY escapes, the letter that follows the backslash.
constexpr auto kCopyEscapes = [] {
  std::array<char, 256> letters{};
  letters['\\'] = '\\';
  letters['\n'] = 'n';
  letters['\r'] = 'r';
  letters['\t'] = 't';
  return letters;
}();

// Appends `content`, with the byte that `prefix` gives, if any, before each of its bytes.
template <typename Prefix>
void append_escaped(std::string& out, std::string_view content, Prefix prefix) {
  std::size_t done = 0;
  for (std::size_t i = 0; i < content.size(); ++i) {
    const char escape = prefix(content[i]);
    if (escape == 0) continue;
    out.append(content, done, i - done);
    out += escape;
    done = i;
  }
  out.append(content, done);
}

template <typename Number>
std::string_view print(Number number, std::string& scratch) {
  constexpr std::size_t kLongestNumber = 32;
  if (scratch.size() < kLongestNumber) scratch.resize(kLongestNumber);
  return {scratch.data(),
          std::to_chars(scratch.data(), scratch.data() + kLongestNumber, number).ptr};
}

}  // namespace

std::string quote_name(std::string_view name) {
  return in_quotes(name, '"');
}

std::string quote_table(const TableName& name) {
  return quote_name(name.database) + '.' + quote_name(name.table);
}

void append_literal(std::string& out, std::string_view content) {
  append_quoted(out, content, '\'');
}

std::string quote_literal(std::string_view content) {
  return in_quotes(content, '\'');
}

void append_element(std::string& out, std::string_view content) {
  out += '"';
  append_escaped(out, content, [](char c) {
    return c == '\'' ? c : c == '"' || c == '\\' ? '\\' : '\0';
  });
  out += '"';
}

void append_field(std::string& out, std::string_view content) {
  std::size_t done = 0;
  for (std::size_t i = 0; i < content.size(); ++i) {
    const char letter = kCopyEscapes[static_cast<unsigned char>(content[i])];
    if (letter == 0) [[likely]] {
      continue;
    }
    out.append(content, done, i - done);
    out += '\\';
    out += letter;
    done = i + 1;
  }
  out.append(content, done);
}

std::optional<std::string_view> take_field(std::string_view& line, std::string& scratch) {
  std::string_view field = line.substr(0, line.find('\t'));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  if (!field.contains('\\')) return field;
  if (field == "\\N") return std::nullopt;
  // Such is every bytea, and it needs no copy.
  if (field.starts_with("\\\\") && !field.substr(2).contains('\\')) return field.substr(1);
  constexpr std::string_view kLetters = "bfnrtv";
  constexpr std::string_view kControls = "\b\f\n\r\t\v";
  scratch.clear();
  scratch.reserve(field.size());
  while (true) {
    const std::size_t at = field.find('\\');
    if (at == std::string_view::npos || at + 1 == field.size()) return scratch += field;
    scratch += field.substr(0, at);
    const std::size_t control = kLetters.find(field[at + 1]);
    scratch += control == std::string_view::npos ? field[at + 1] : kControls[control];
    field.remove_prefix(at + 2);
  }
}

std::string_view input_text(const Value& value, std::string& scratch) {
  switch (value.kind()) {
    case Value::Kind::kSigned:
      return print(value.as_signed(), scratch);
    case Value::Kind::kUnsigned:
      return print(value.as_unsigned(), scratch);
    case Value::Kind::kFloat:
      return print(value.as_float(), scratch);
    case Value::Kind::kDouble:
      return print(value.as_double(), scratch);
    case Value::Kind::kBytes:
    case Value::Kind::kRawText:
      scratch = "\\x";
      append_hex(scratch, value.bytes());
      return scratch;
    default:
      return value.bytes();
  }
}

}  // namespace tailrace::postgres
