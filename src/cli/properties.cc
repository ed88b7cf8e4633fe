#include "cli/properties.h"

#include <utility>

#include "base/json.h"
#include "base/text.h"

namespace tailrace::cli {
namespace {

std::string unescape(std::string_view input) {
  constexpr std::string_view kLetters = "tnrf";
  constexpr std::string_view kControls = "\t\n\r\f";
  std::string out;
  for (std::size_t i = 0; i < input.size(); ++i) {
    if (input[i] != '\\') {
      out += input[i];
      continue;
    }
    // A run of \uXXXX means what it does in JSON, surrogate pairs included.
    std::size_t end = i;
    while (end + 6 <= input.size() && input.substr(end).starts_with("\\u")) end += 6;
    const auto decoded = Json::parse(text("\"{}\"", input.substr(i, end - i)));
    if (end > i && decoded) {
      out += decoded->string();
      i = end - 1;
    } else if (end > i) {
      out += input.substr(i, end - i);
      i = end - 1;
    } else if (++i < input.size()) {
      const std::size_t control = kLetters.find(input[i]);
      out += control == std::string_view::npos ? input[i] : kControls[control];
    }
  }
  return out;
}

void add_line(std::string_view line, Properties& properties) {
  std::size_t end = 0;
  while (end < line.size() && !std::string_view("=: \t").contains(line[end])) {
    end += line[end] == '\\' ? 2 : 1;
  }
  std::string_view value = trim(line.substr(std::min(end, line.size())));
  if (value.starts_with('=') || value.starts_with(':')) value = trim(value.substr(1));
  properties[unescape(line.substr(0, end))] = unescape(value);
}

}  // namespace

Properties parse_properties(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  Properties properties;
  std::string logical;
  for (std::string_view line : split(bytes, bytes.contains('\n') ? '\n' : '\r')) {
    line = trim(line);
    if (logical.empty() && (line.empty() || line[0] == '#' || line[0] == '!')) continue;
    const std::size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
    logical += line.substr(0, line.size() - backslashes % 2);
    if (backslashes % 2 == 0) add_line(std::exchange(logical, {}), properties);
  }
  if (!logical.empty()) add_line(logical, properties);
  return properties;
}

}  // namespace tailrace::cli
