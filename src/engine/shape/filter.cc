#include "engine/shape/filter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <utility>

#include "base/characters.h"
#include "base/text.h"
#include "kit/types/declarations.h"

namespace tailrace::shaping {
namespace {

using Operand = Condition::Operand;
using Domain = Condition::Domain;
using Kind = Condition::Kind;

constexpr auto kNone = std::string_view::npos;
// The form of a date-time, and what a shorter one leaves out.
constexpr std::string_view kZeroDateTime = "0000-00-00 00:00:00.000000";

// The set of SQL truth values that a condition may have. It has several if a value is absent.
enum Truth : std::uint8_t { kTrue = 1, kFalse = 2, kUnknown = 4, kAnyTruth = 7 };

int negation(int truth) {
  return (truth & kUnknown) | ((truth & kTrue) != 0 ? kFalse : 0) |
         ((truth & kFalse) != 0 ? kTrue : 0);
}

int conjunction(int left, int right) {
  const bool may_be_unknown = ((left | right) & kUnknown) != 0 && left != kFalse && right != kFalse;
  return (left & right & kTrue) | ((left | right) & kFalse) | (may_be_unknown ? kUnknown : 0);
}

int disjunction(int left, int right) {
  return negation(conjunction(negation(left), negation(right)));
}

// A decimal number, without its leading and trailing zeros.
struct Digits {
  explicit Digits(std::string_view input) {
    const bool minus = input.starts_with('-');
    if (minus || input.starts_with('+')) input.remove_prefix(1);
    const std::size_t point = input.find('.');
    whole = input.substr(0, point);
    if (point != kNone) fraction = input.substr(point + 1);
    has_digits = !whole.empty() || !fraction.empty();
    while (whole.starts_with('0')) whole.remove_prefix(1);
    while (fraction.ends_with('0')) fraction.remove_suffix(1);
    negative = minus && (!whole.empty() || !fraction.empty());
  }

  [[nodiscard]] bool valid() const {
    return has_digits && all_digits(whole) && all_digits(fraction);
  }

  std::string_view whole;
  std::string_view fraction;
  bool negative = false;
  bool has_digits = false;
};

std::strong_ordering compare_exact(const Digits& left, const Digits& right) {
  if (left.negative != right.negative) return right.negative <=> left.negative;
  auto order = left.whole.size() <=> right.whole.size();
  if (order == 0) order = left.whole <=> right.whole;
  if (order == 0) order = left.fraction <=> right.fraction;
  return left.negative ? 0 <=> order : order;
}

std::strong_ordering compare_date_times(std::string_view left, std::string_view right) {
  for (std::size_t i = 0; i < kZeroDateTime.size(); ++i) {
    const char in_left = i < left.size() ? left[i] : kZeroDateTime[i];
    const char in_right = i < right.size() ? right[i] : kZeroDateTime[i];
    if (in_left != in_right) return in_left <=> in_right;
  }
  return std::strong_ordering::equal;
}

bool is_date_time(std::string_view input) {
  const std::size_t size = input.size();
  if (size != 10 && size != 16 && size != 19 && (size < 21 || size > kZeroDateTime.size())) {
    return false;
  }
  return has_form(input, kZeroDateTime.substr(0, size));
}

// From [-]h:mm[:ss[.ffffff]].
std::optional<std::int64_t> time_in_micros(std::string_view input) {
  const bool negative = input.starts_with('-');
  if (negative) input.remove_prefix(1);
  const std::size_t colon = input.find(':');
  const auto hours = parse_number<std::uint16_t>(input.substr(0, colon));
  if (colon == kNone || !hours) return std::nullopt;
  constexpr std::string_view kForm = ":00:00.000000";
  const std::string_view rest = input.substr(colon);
  if (rest.size() != 3 && (rest.size() < 6 || rest.size() > kForm.size())) return std::nullopt;
  std::int64_t micros = *hours;
  for (std::size_t i = 0; i < kForm.size(); ++i) {
    const char c = i < rest.size() ? rest[i] : kForm[i];
    if (kForm[i] == '0' ? c < '0' || c > '9' : c != kForm[i]) return std::nullopt;
    if (kForm[i] == '0' && kForm[i - 1] == ':' && c > '5') return std::nullopt;
    if (kForm[i] == '0') micros = micros * (kForm[i - 1] == ':' ? 6 : 10) + (c - '0');
  }
  return negative ? -micros : micros;
}

Domain domain_of(const Column& column) {
  switch (column.type) {
    case Type::kInteger:
    case Type::kDecimal:
    case Type::kBit:
    case Type::kYear:
      return Domain::kExact;
    case Type::kFloat:
      return Domain::kFloat;
    case Type::kDouble:
      return Domain::kDouble;
    case Type::kDate:
    case Type::kDateTime:
    case Type::kTimestamp:
      return Domain::kDateTime;
    case Type::kTime:
      return Domain::kTime;
    default:
      return Domain::kText;
  }
}

bool source_rounds(const Condition& test, const Operand& literal, const Table& table,
                   const Column& column) {
  const auto is_literal = [](const Operand& one) { return one.kind != Operand::Kind::kColumn; };
  return rounds_to_float(table, column,
                         {.is_quoted = literal.kind == Operand::Kind::kString,
                          .is_in_list = std::ranges::count_if(test.operands, is_literal) > 1});
}

// Puts a literal in the form that its domain compares. Returns what it should have been, if it is
// something else.
std::optional<std::string_view> prepare_literal(Operand& literal, Domain domain) {
  std::string& content = literal.text;
  if (domain == Domain::kText) {
    if (literal.kind != Operand::Kind::kString) return "text in quotes";
  } else if (domain == Domain::kDateTime) {
    std::ranges::replace(content, 'T', ' ');
    if (!is_date_time(content)) return "a date such as '2026-12-25' or '2026-12-25 09:00:00'";
  } else if (domain == Domain::kTime) {
    if (!time_in_micros(content)) return "a time such as '09:00:00'";
  } else {
    if (!Digits(content).valid()) return "a number";
    if (content.starts_with('+')) content.erase(0, 1);
    const std::optional<double> real = domain == Domain::kFloat
                                           ? std::optional<double>(parse_number<float>(content))
                                           : parse_number<double>(content);
    if (!real && domain != Domain::kExact) return "a number within its range";
    literal.real = real.value_or(0);
  }
  return std::nullopt;
}

// `column` is null if the test has only literals.
Status bind_text_test(Condition& test, const Table& table, const Column* column,
                      SourceLookup& lookup) {
  using Test = TextComparer::Test;
  const bool has_order =
      ((test.accepted & Condition::kLess) != 0) != ((test.accepted & Condition::kGreater) != 0);
  const Test kind = test.kind == Kind::kLike ? Test::kLike
                    : has_order              ? Test::kOrder
                                             : Test::kEquality;
  const bool by_bytes = test.by_bytes || column == nullptr || test.domain != Domain::kText;
  TextComparer comparer =
      by_bytes ? TextComparer(kind) : TRY(TextComparer::of_column(kind, *column, lookup));
  for (Operand& operand : test.operands) {
    if (operand.kind == Operand::Kind::kColumn) TRY(comparer.admit(table.columns[operand.column]));
    if (operand.kind == Operand::Kind::kString) TRY(comparer.admit(operand.text));
  }
  test.comparer = std::move(comparer);
  return {};
}

Status bind_test(Condition& test, const Table& table, SourceLookup& lookup) {
  const auto first = std::ranges::find(test.operands, Operand::Kind::kColumn, &Operand::kind);
  if (first == test.operands.end()) {
    test.domain = test.operands[0].kind == Operand::Kind::kNumber ? Domain::kExact : Domain::kText;
  } else {
    test.domain = domain_of(table.columns[first->column]);
  }
  const auto mismatch = [&](std::string_view wanted) {
    return fail(
        ErrorKind::kConfig,
        text("{} can only be compared with {}",
             first == test.operands.end() ? "a literal" : "the column " + first->text, wanted));
  };
  const Column* column = first == test.operands.end() ? nullptr : &table.columns[first->column];
  if (test.kind == Kind::kLike) {
    if (test.domain <= Domain::kDouble) return mismatch("a number, not with a LIKE pattern");
    return bind_text_test(test, table, column, lookup);
  }
  for (Operand& operand : test.operands) {
    if (operand.kind == Operand::Kind::kColumn) {
      if (domain_of(table.columns[operand.column]) == test.domain) continue;
      return mismatch(text("a column of a like type, which {} is not", operand.text));
    }
    if (operand.kind == Operand::Kind::kNull) continue;
    if (const auto wanted = prepare_literal(operand, test.domain)) return mismatch(*wanted);
    if (test.domain != Domain::kFloat || test.by_bytes || !lookup.can_ask() ||
        source_rounds(test, operand, table, *column)) {
      continue;
    }
    const double exact = parse_number<double>(operand.text).value_or(operand.real);
    test.widens |= std::exchange(operand.real, exact) != exact;
  }
  if (test.domain != Domain::kText || test.kind == Kind::kIsNull) return {};
  return bind_text_test(test, table, column, lookup);
}

Status bind_tree(Condition& condition, const Table& table, std::span<const std::string> names,
                 std::span<const std::size_t> columns, SourceLookup& lookup) {
  for (Condition& part : condition.parts) TRY(bind_tree(part, table, names, columns, lookup));
  for (Operand& operand : condition.operands) {
    if (operand.kind != Operand::Kind::kColumn) continue;
    operand.column = columns[std::ranges::find(names, operand.text) - names.begin()];
  }
  return condition.parts.empty() ? bind_test(condition, table, lookup) : Status();
}

// Numbers the tests, so that moving BINARY from one to another changes the result.
void describe_tests(const Condition& condition, int& number, std::string& meaning) {
  for (const Condition& part : condition.parts) describe_tests(part, number, meaning);
  if (!condition.comparer && condition.domain != Domain::kFloat) return;
  ++number;
  if (condition.widens) meaning += text("{}:double;", number);
  if (!condition.comparer || condition.comparer->meaning().empty()) return;
  meaning += text("{}:{};", number, condition.comparer->meaning());
}

class Evaluation {
 public:
  Evaluation(const Value* row, const Value* fallback) : row_(row), fallback_(fallback) {}

  [[nodiscard]] Result<int> truth(const Condition& condition) const {
    int result = condition.kind == Kind::kAnd ? kTrue : kFalse;
    switch (condition.kind) {
      case Kind::kAnd:
        for (const Condition& part : condition.parts) {
          if (result != kFalse) result = conjunction(result, TRY(truth(part)));
        }
        return result;
      case Kind::kOr:
        for (const Condition& part : condition.parts) {
          if (result != kTrue) result = disjunction(result, TRY(truth(part)));
        }
        return result;
      case Kind::kNot:
        return negation(TRY(truth(condition.parts[0])));
      case Kind::kIsNull: {
        const Value value = read(condition.operands[0], Domain::kText);
        return value.is_absent() ? kTrue | kFalse : value.is_null() ? kTrue : kFalse;
      }
      default:
        for (std::size_t i = 1; i < condition.operands.size() && result != kTrue; ++i) {
          result = disjunction(result, TRY(match(condition, condition.operands[i])));
        }
        return result;
    }
  }

 private:
  using Buffer = std::array<char, 24>;

  [[nodiscard]] Value read(const Operand& operand, Domain domain) const {
    if (operand.kind == Operand::Kind::kNull) return Value::null();
    if (operand.kind == Operand::Kind::kColumn) {
      const Value& value = row_[operand.column];
      return value.is_absent() && fallback_ != nullptr ? fallback_[operand.column] : value;
    }
    const bool real = domain == Domain::kFloat || domain == Domain::kDouble;
    return real ? Value::of_double(operand.real) : Value::of_text(operand.text);
  }

  // The only value with no bytes in a column of text is an ENUM's error value, which is empty.
  static Value as_text(const Value& value) {
    return value.has_bytes() ? value : Value::of_text("");
  }

  static Digits digits(const Value& value, Buffer& buffer) {
    if (value.has_bytes()) return Digits(value.bytes());
    const auto end = value.kind() == Value::Kind::kSigned
                         ? std::to_chars(buffer.begin(), buffer.end(), value.as_signed())
                         : std::to_chars(buffer.begin(), buffer.end(), value.as_unsigned());
    return Digits({buffer.data(), end.ptr});
  }

  static double real(const Value& value) {
    return value.kind() == Value::Kind::kFloat ? value.as_float() : value.as_double();
  }

  // Ranks the values beyond the ordinary ones: below zero before them, and above zero after.
  static int outer_rank(Domain domain, const Value& value) {
    if (domain == Domain::kFloat || domain == Domain::kDouble)
      return std::isnan(real(value)) ? 1 : 0;
    if (!value.has_bytes()) return 0;
    const std::string_view spelling = value.bytes();
    if (spelling == "NaN") return 3;
    if (spelling.ends_with("nfinity")) return spelling.starts_with('-') ? -2 : 2;
    if (domain != Domain::kDateTime) return 0;
    if (spelling.ends_with(" BC")) return -1;
    return spelling.find('-') > 4 ? 1 : 0;
  }

  static std::partial_ordering compare(Domain domain, const Value& left, const Value& right) {
    const int left_rank = outer_rank(domain, left);
    const int right_rank = outer_rank(domain, right);
    if (left_rank != right_rank || (left_rank != 0 && domain != Domain::kDateTime)) {
      return left_rank <=> right_rank;
    }
    switch (domain) {
      case Domain::kExact: {
        Buffer left_buffer;
        Buffer right_buffer;
        return compare_exact(digits(left, left_buffer), digits(right, right_buffer));
      }
      case Domain::kFloat:
      case Domain::kDouble:
        return real(left) <=> real(right);
      case Domain::kDateTime:
        return compare_date_times(left.bytes(), right.bytes());
      default:
        return time_in_micros(left.bytes()) <=> time_in_micros(right.bytes());
    }
  }

  [[nodiscard]] Result<int> match(const Condition& test, const Operand& other) const {
    const Value left = read(test.operands[0], test.domain);
    const Value right = read(other, test.domain);
    if (left.is_null() || right.is_null()) return kUnknown;
    if (left.is_absent() || right.is_absent()) return kAnyTruth;
    const std::partial_ordering order =
        test.comparer ? TRY(test.comparer->compare(as_text(left), as_text(right))) <=> 0
                      : compare(test.domain, left, right);
    const int found = order < 0   ? Condition::kLess
                      : order > 0 ? Condition::kGreater
                                  : Condition::kEqual;
    const int accepted = test.kind == Kind::kCompare ? test.accepted : Condition::kEqual;
    return (found & accepted) != 0 ? kTrue : kFalse;
  }

  const Value* row_;
  const Value* fallback_;
};

}  // namespace

Result<Filter> Filter::bind(Condition condition, const Table& table,
                            std::vector<std::size_t> columns, SourceLookup& lookup) {
  TRY(bind_tree(condition, table, condition.column_names(), columns, lookup));
  Filter filter;
  filter.condition_ = std::move(condition);
  filter.columns_ = std::move(columns);
  return filter;
}

std::string Filter::meaning() const {
  std::string meaning;
  int number = 0;
  describe_tests(condition_, number, meaning);
  return meaning;
}

Result<Filter::Verdict> Filter::judge(const Value* row, const Value* fallback) const {
  const int truth = TRY(Evaluation(row, fallback).truth(condition_));
  if (truth == kTrue) return Verdict::kPasses;
  return (truth & kTrue) == 0 ? Verdict::kFails : Verdict::kUndecided;
}

}  // namespace tailrace::shaping
