#include "connectors/mysql/values/field.h"

#include <libdeflate.h>

#include <array>
#include <charconv>
#include <memory>

#include "base/characters.h"
#include "base/text.h"
#include "connectors/mysql/values/binary_json.h"
#include "connectors/mysql/values/scalars.h"

namespace tailrace::mysql {
namespace {

constexpr std::uint64_t kMicrosPerSecond = 1'000'000;
// By scale: the microseconds in one unit of the last digit.
constexpr std::uint32_t kMicrosPerDigit[] = {1'000'000, 100'000, 10'000, 1'000, 100, 10, 1};

Value refuse(ByteReader& reader) {
  reader.fail();
  return {};
}

// Copies what a `write_` function wrote.
Value written_text(const char* start, const char* end, ByteReader& reader, Arena& arena) {
  return end == nullptr ? refuse(reader) : Value::of_text(arena.copy({start, end}));
}

template <std::size_t kSize>
Value read_unsigned(const Field&, ByteReader& reader, Arena&) {
  return Value::of_unsigned(reader.little_endian(kSize));
}

template <std::size_t kSize>
std::int64_t take_signed(ByteReader& reader) {
  constexpr int kSpare = 64 - 8 * kSize;
  return static_cast<std::int64_t>(reader.little_endian(kSize) << kSpare) >> kSpare;
}

template <std::size_t kSize>
Value read_signed(const Field&, ByteReader& reader, Arena&) {
  return Value::of_signed(take_signed<kSize>(reader));
}

Value read_float(const Field&, ByteReader& reader, Arena&) {
  return Value::of_float(std::bit_cast<float>(reader.u32()));
}

// The CSV engine stores a FLOAT as the server prints it, though the log has all of its digits.
Value read_printed_float(const Field&, ByteReader& reader, Arena&) {
  constexpr int kPrintedDigits = 6;
  const auto logged = std::bit_cast<float>(reader.u32());
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), logged,
                                  std::chars_format::general, kPrintedDigits)
                        .ptr;
  const auto stored = parse_number<double>({digits.data(), end});
  return stored ? Value::of_float(static_cast<float>(*stored)) : refuse(reader);
}

Value read_double(const Field&, ByteReader& reader, Arena&) {
  return Value::of_double(std::bit_cast<double>(reader.u64()));
}

Value read_decimal(const Field& field, ByteReader& reader, Arena& arena) {
  const std::string_view stored = reader.take(field.size);
  if (!reader.ok()) return {};
  // Room for a sign, a leading zero and a point.
  char* start = arena.allocate(field.length + 3);
  const char* end = write_decimal(start, stored, field.length, field.scale);
  return end == nullptr ? refuse(reader) : Value::of_decimal({start, end});
}

Value read_bit(const Field& field, ByteReader& reader, Arena&) {
  return Value::of_unsigned(reader.big_endian(field.size));
}

Value read_year(const Field&, ByteReader& reader, Arena&) {
  const int stored = reader.u8();
  return Value::of_signed(stored == 0 ? 0 : 1900 + stored);
}

Value read_date(const Field&, ByteReader& reader, Arena& arena) {
  const std::uint64_t stored = reader.little_endian(3);
  char buffer[kScalarBytes];
  return written_text(buffer, write_date(buffer, {stored >> 9, stored >> 5 & 15, stored & 31}),
                      reader, arena);
}

// Fractions take one byte for each two digits.
std::uint32_t fraction_size(const Field& field) {
  return (field.scale + 1) / 2;
}

std::uint64_t read_micros(const Field& field, ByteReader& reader) {
  return reader.big_endian(fraction_size(field)) * kMicrosPerDigit[2 * fraction_size(field)];
}

// The whole of a TIME is one biased number, so a negative one borrows through its fraction.
Moment take_time(const Field& field, ByteReader& reader) {
  const std::uint32_t fraction_bits = 8 * fraction_size(field);
  const auto number = static_cast<std::int64_t>(reader.big_endian(3 + fraction_size(field))) -
                      (std::int64_t{0x800000} << fraction_bits);
  const std::int64_t size = std::abs(number);
  Moment moment = Moment::from_packed_time(size >> fraction_bits << 24);
  moment.micros = (size & ((1 << fraction_bits) - 1)) * kMicrosPerDigit[2 * fraction_size(field)];
  moment.negative = number < 0;
  return moment;
}

Moment take_date_time(const Field& field, ByteReader& reader) {
  const auto fields = static_cast<std::int64_t>(reader.big_endian(5)) - 0x8000000000;
  Moment moment = Moment::from_packed_date_time(fields << 24);
  moment.micros = read_micros(field, reader);
  return moment;
}

Moment take_timestamp(const Field& field, ByteReader& reader) {
  const auto seconds = static_cast<std::uint32_t>(reader.big_endian(4));
  return Moment::from_timestamp(seconds, read_micros(field, reader));
}

// Before MySQL 5.6, times were decimal numbers such as 20261225090000.
Moment take_old_time(const Field&, ByteReader& reader) {
  const std::int64_t number = take_signed<3>(reader);
  const std::uint64_t size = std::abs(number);
  return {.hour = size / 10000,
          .minute = size / 100 % 100,
          .second = size % 100,
          .negative = number < 0};
}

Moment take_old_date_time(const Field&, ByteReader& reader) {
  const std::uint64_t number = reader.u64();
  const std::uint64_t date = number / 1'000'000;
  const std::uint64_t time = number % 1'000'000;
  return {date / 10000, date / 100 % 100, date % 100, time / 10000, time / 100 % 100, time % 100};
}

Moment take_old_timestamp(const Field&, ByteReader& reader) {
  return Moment::from_timestamp(reader.u32(), 0);
}

// MariaDB 5.3's types with fractions count in units of their last digit.
Moment split_micros(std::uint64_t micros) {
  const std::uint64_t seconds = micros / kMicrosPerSecond;
  return {.hour = seconds / 3600,
          .minute = seconds / 60 % 60,
          .second = seconds % 60,
          .micros = micros % kMicrosPerSecond};
}

Moment take_mariadb_time(const Field& field, ByteReader& reader) {
  constexpr std::uint32_t kSizes[] = {3, 4, 4, 5, 5, 5, 6};
  constexpr std::int64_t kBias = 839 * 3600 * kMicrosPerSecond;
  const std::uint64_t biased =
      reader.big_endian(kSizes[field.scale]) * kMicrosPerDigit[field.scale];
  const std::int64_t micros = static_cast<std::int64_t>(biased) - kBias;
  Moment moment = split_micros(std::abs(micros));
  moment.negative = micros < 0;
  return moment;
}

Moment take_mariadb_date_time(const Field& field, ByteReader& reader) {
  constexpr std::uint32_t kSizes[] = {5, 6, 6, 7, 7, 7, 8};
  Moment moment =
      split_micros(reader.big_endian(kSizes[field.scale]) * kMicrosPerDigit[field.scale]);
  const std::uint64_t days = moment.hour / 24;
  moment.hour %= 24;
  moment.day = days % 32;
  moment.month = days / 32 % 13;
  moment.year = days / 32 / 13;
  return moment;
}

Moment take_mariadb_timestamp(const Field& field, ByteReader& reader) {
  const auto seconds = static_cast<std::uint32_t>(reader.big_endian(4));
  return Moment::from_timestamp(
      seconds, reader.big_endian(fraction_size(field)) * kMicrosPerDigit[field.scale]);
}

template <auto kTake, auto kWrite = write_date_time>
Value read_temporal(const Field& field, ByteReader& reader, Arena& arena) {
  char buffer[kScalarBytes];
  return written_text(buffer, kWrite(buffer, kTake(field, reader), field.scale), reader, arena);
}

inline std::string_view take_string(const Field& field, ByteReader& reader) {
  if (field.size == 1) return reader.take(reader.u8());
  return reader.take(field.size == 2 ? reader.u16() : reader.little_endian(field.size));
}

Value string_value(const Field& field, std::string_view bytes, Arena& arena) {
  if (field.charset != nullptr) return view_text(*field.charset, bytes, arena);
  return is_ascii(bytes) || is_utf8(bytes) ? Value::of_text(bytes) : Value::of_bytes(bytes);
}

Value read_string(const Field& field, ByteReader& reader, Arena& arena) {
  return string_value(field, take_string(field, reader), arena);
}

// The usual string, with a length of `kSize` bytes.
template <std::size_t kSize>
Value read_utf8(const Field& field, ByteReader& reader, Arena& arena) {
  const std::string_view bytes = reader.take(reader.little_endian(kSize));
  return is_ascii(bytes) ? Value::of_text(bytes) : string_value(field, bytes, arena);
}

// The log leaves out the zeros that end a BINARY.
Value read_binary(const Field& field, ByteReader& reader, Arena& arena) {
  const std::string_view bytes = take_string(field, reader);
  if (bytes.size() > field.length) return refuse(reader);
  if (bytes.size() == field.length) return Value::of_bytes(bytes);
  char* padded = arena.make<char>(field.length);
  bytes.copy(padded, bytes.size());
  return Value::of_bytes({padded, field.length});
}

template <auto kWrite>
Value read_binary_as_text(const Field& field, ByteReader& reader, Arena& arena) {
  const Value stored = read_binary(field, reader, arena);
  if (!reader.ok()) return {};
  char buffer[kScalarBytes];
  return written_text(buffer, kWrite(buffer, stored.bytes()), reader, arena);
}

// MariaDB's COMPRESSED columns start with a byte that is zero if the rest is plain. Otherwise it
// names zlib, says whether zlib's wrapper is left out, and gives the size of the inflated length.
Value read_compressed(const Field& field, ByteReader& reader, Arena& arena) {
  constexpr std::uint64_t kBestRatio = 1032;
  ByteReader stored(take_string(field, reader));
  const std::uint8_t header = stored.u8();
  if (header == 0) return string_value(field, stored.rest(), arena);
  const std::uint64_t size = stored.big_endian(header & 7);
  const std::string_view deflated = stored.rest();
  if (header >> 4 != 8 || size == 0 || size > UINT32_MAX || size / kBestRatio > deflated.size()) {
    return refuse(reader);
  }
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  const auto inflate =
      (header & 8) != 0 ? libdeflate_deflate_decompress : libdeflate_zlib_decompress;
  char* inflated = arena.allocate(size);
  if (inflate(inflater.get(), deflated.data(), deflated.size(), inflated, size, nullptr) !=
      LIBDEFLATE_SUCCESS) {
    return refuse(reader);
  }
  return string_value(field, {inflated, size}, arena);
}

Value read_label_number(const Field& field, ByteReader& reader, Arena&) {
  return Value::of_unsigned(reader.little_endian(field.size));
}

Value read_enum(const Field& field, ByteReader& reader, Arena& arena) {
  const std::optional<Value> value =
      enum_value(field.labels, reader.little_endian(field.size), arena);
  return value ? *value : refuse(reader);
}

Value read_set(const Field& field, ByteReader& reader, Arena& arena) {
  const std::optional<Value> value =
      set_value(field.labels, reader.little_endian(field.size), arena);
  return value ? *value : refuse(reader);
}

Value read_json(const Field& field, ByteReader& reader, Arena& arena) {
  ScratchText printed;
  if (!append_json_document(*printed, take_string(field, reader))) return refuse(reader);
  return json_value(*printed, arena);
}

template <std::size_t kSize>
Field::Read integer_reader(const Column& column) {
  return column.is_unsigned ? read_unsigned<kSize> : read_signed<kSize>;
}

Field::Read fixed_string_reader(const Column& column) {
  if (column.native_type == "inet4") return read_binary_as_text<write_inet4>;
  if (column.native_type == "inet6") return read_binary_as_text<write_inet6>;
  if (column.native_type == "uuid") return read_binary_as_text<write_uuid>;
  return column.type == Type::kBinary ? read_binary : read_string;
}

Field::Read choose_reader(FieldType type, const Column& column) {
  using enum FieldType;
  const bool fraction = column.scale > 0;
  switch (type) {
    case kTiny:
      return integer_reader<1>(column);
    case kShort:
      return integer_reader<2>(column);
    case kInt24:
      return integer_reader<3>(column);
    case kLong:
      return integer_reader<4>(column);
    case kLongLong:
      return integer_reader<8>(column);
    case kFloat:
      return read_float;
    case kDouble:
      return read_double;
    case kDecimal:
      return read_decimal;
    case kBit:
      return read_bit;
    case kYear:
      return read_year;
    case kDate:
    case kNewDate:
      return read_date;
    case kTime:
      return read_temporal<take_time, write_time>;
    case kDateTime:
      return read_temporal<take_date_time>;
    case kTimestamp:
      return read_temporal<take_timestamp>;
    case kOldTime:
      return fraction ? read_temporal<take_mariadb_time, write_time>
                      : read_temporal<take_old_time, write_time>;
    case kOldDateTime:
      return fraction ? read_temporal<take_mariadb_date_time> : read_temporal<take_old_date_time>;
    case kOldTimestamp:
      return fraction ? read_temporal<take_mariadb_timestamp> : read_temporal<take_old_timestamp>;
    case kEnum:
    case kSet:
      if (column.type == Type::kInteger) return read_label_number;
      return type == kEnum ? read_enum : read_set;
    case kJson:
    case kTypedArray:
      return read_json;
    case kString:
      return fixed_string_reader(column);
    case kCompressedBlob:
    case kCompressedVarchar:
      return read_compressed;
    default:
      return read_string;
  }
}

std::uint32_t stored_size(const MappedColumn& mapped) {
  using enum FieldType;
  switch (mapped.type) {
    case kDecimal:
      return static_cast<std::uint32_t>(decimal_size(mapped.length, mapped.scale).value_or(0));
    case kBit:
      return (mapped.length + 7) / 8;
    case kString:
    case kVarchar:
    case kCompressedVarchar:
      return mapped.length > 255 ? 2 : 1;
    default:
      return mapped.length;
  }
}

const Charset* stored_charset(const Column& column) {
  if (column.type == Type::kText) return find_charset(column.charset);
  if (column.type != Type::kJson) return find_charset("binary");
  return find_charset(column.charset.empty() ? "utf8mb4" : column.charset);
}

}  // namespace

Field Field::compile(const MappedColumn& mapped, const Column& column, std::string_view engine) {
  Field field{.read = choose_reader(mapped.type, column),
              .size = stored_size(mapped),
              .length = mapped.length,
              .scale = column.scale,
              .charset = stored_charset(column),
              .labels = column.labels,
              .is_json = mapped.type == FieldType::kJson};
  const bool keeps_ascii =
      field.charset == nullptr || field.charset->encoding == Charset::Encoding::kUtf8;
  if (field.read == read_string && keeps_ascii && field.size == 1) field.read = read_utf8<1>;
  if (field.read == read_string && keeps_ascii && field.size == 2) field.read = read_utf8<2>;
  // FLOAT(M,D) is printed with all of its declared digits.
  if (field.read == read_float && engine == "csv" && !column.native_type.contains('(')) {
    field.read = read_printed_float;
  }
  return field;
}

Value json_value(std::string_view printed, Arena& arena) {
  const std::string_view copy = arena.copy(printed);
  return is_utf8(copy) ? Value::of_text(copy) : Value::of_raw_text(copy);
}

}  // namespace tailrace::mysql
