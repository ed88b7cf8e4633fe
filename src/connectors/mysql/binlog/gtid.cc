#include "connectors/mysql/binlog/gtid.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"

namespace tailrace::mysql {
namespace {

using Interval = GtidSet::Interval;
using Uuid = std::array<std::uint8_t, 16>;

constexpr std::size_t kMaxTagSize = 32;
// The tagged encoding has this in the first and the last byte of its count of sources.
constexpr std::uint64_t kTaggedFormat = 1;

std::string_view bytes_of(const Uuid& uuid) {
  return {reinterpret_cast<const char*>(uuid.data()), uuid.size()};
}

void append_uuid(std::string& out, const Uuid& uuid) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::array<char, 36> printed{};
  char* next = printed.data();
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *next++ = '-';
    *next++ = kDigits[uuid[i] >> 4];
    *next++ = kDigits[uuid[i] & 15];
  }
  out.append(printed.data(), printed.size());
}

Uuid read_uuid(ByteReader& reader) {
  Uuid uuid{};
  const std::string_view bytes = reader.take(uuid.size());
  if (reader.ok()) std::memcpy(uuid.data(), bytes.data(), uuid.size());
  return uuid;
}

std::optional<Uuid> parse_uuid(std::string_view input) {
  std::string digits(input);
  std::erase(digits, '-');
  const std::optional<std::string> bytes = from_hex(to_lower(digits));
  if (!bytes || bytes->size() != sizeof(Uuid)) return std::nullopt;
  ByteReader reader(*bytes);
  return read_uuid(reader);
}

bool is_valid(Interval interval) {
  return interval.first >= 1 && interval.first <= interval.last &&
         interval.last <= Gtid::kMaxNumber;
}

std::optional<Interval> parse_interval(std::string_view input) {
  const std::vector<std::string_view> ends = split(input, '-');
  const auto first = parse_number<std::uint64_t>(trim(ends.front()));
  const auto last = parse_number<std::uint64_t>(trim(ends.back()));
  if (ends.size() > 2 || !first || !last || !is_valid({*first, *last})) return std::nullopt;
  return Interval{*first, *last};
}

void insert(std::vector<Interval>& list, Interval added) {
  const auto first = std::ranges::lower_bound(list, added.first - 1, {}, &Interval::last);
  auto after = first;
  while (after != list.end() && after->first <= added.last + 1) ++after;
  if (first == after) {
    list.insert(first, added);
    return;
  }
  *first = {std::min(first->first, added.first), std::max((after - 1)->last, added.last)};
  list.erase(first + 1, after);
}

bool covers(const std::vector<Interval>& list, Interval wanted) {
  const auto found = std::ranges::lower_bound(list, wanted.last, {}, &Interval::last);
  return found != list.end() && found->first <= wanted.first;
}

std::vector<Interval> difference(const std::vector<Interval>& list,
                                 const std::vector<Interval>& removed) {
  std::vector<Interval> left;
  for (Interval rest : list) {
    auto cut = std::ranges::lower_bound(removed, rest.first, {}, &Interval::last);
    for (; cut != removed.end() && cut->first <= rest.last; ++cut) {
      if (cut->first > rest.first) left.push_back({rest.first, cut->first - 1});
      rest.first = cut->last + 1;
    }
    if (rest.first <= rest.last) left.push_back(rest);
  }
  return left;
}

std::unexpected<Error> not_a_set(std::string_view part) {
  return fail(ErrorKind::kConfig, text("'{}' is not part of a GTID set", part),
              "Write the set as the server prints it, such as "
              "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23:25.");
}

}  // namespace

void GtidSource::append_to(std::string& out) const {
  append_uuid(out, uuid);
  if (!tag.empty()) out.append(":").append(tag);
}

std::string Gtid::to_string() const {
  std::string out;
  source.append_to(out);
  return out.append(":").append(std::to_string(number));
}

void Gtid::append_packed(std::string& out) const {
  out += bytes_of(source.uuid);
  append_little_endian(out, number, 8);
  out += source.tag;
}

std::optional<Gtid> Gtid::from_packed(std::string_view packed) {
  ByteReader reader(packed);
  Gtid gtid;
  gtid.source.uuid = read_uuid(reader);
  gtid.number = reader.u64();
  if (!reader.empty()) gtid.source.tag = reader.rest();
  if (!reader.ok() || !is_valid({gtid.number, gtid.number})) return std::nullopt;
  return gtid;
}

bool is_gtid_tag(std::string_view tag) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || c == '_'; };
  return !tag.empty() && tag.size() <= kMaxTagSize && is_letter(tag.front()) &&
         std::ranges::all_of(tag, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

Result<GtidSet> GtidSet::parse(std::string_view input) {
  GtidSet set;
  for (const std::string_view entry : split(input, ',')) {
    if (trim(entry).empty()) continue;
    const std::vector<std::string_view> parts = split(entry, ':');
    const std::optional<Uuid> uuid = parse_uuid(trim(parts.front()));
    if (!uuid) return not_a_set(trim(parts.front()));
    GtidSource source{*uuid, {}};
    bool has_numbers = false;
    for (const std::string_view part : std::span(parts).subspan(1)) {
      const std::optional<Interval> interval = parse_interval(part);
      has_numbers = interval.has_value();
      if (interval) {
        insert(set.intervals_[source], *interval);
        continue;
      }
      source.tag = to_lower(trim(part));
      if (!is_gtid_tag(source.tag)) return not_a_set(trim(part));
    }
    if (!has_numbers) return not_a_set(trim(entry));
  }
  return set;
}

Result<GtidSet> GtidSet::decode(std::string_view encoded) {
  ByteReader reader(encoded);
  std::uint64_t sources = reader.u64();
  const bool tagged = sources >> 56 == kTaggedFormat;
  if (tagged) sources = sources << 8 >> 16;
  GtidSet set;
  for (; sources > 0 && reader.ok(); --sources) {
    GtidSource source{read_uuid(reader), {}};
    // The length is a variable-length integer, which for any tag is one byte: twice its value.
    if (tagged) source.tag = reader.take(reader.u8() / 2);
    if (!source.tag.empty() && !is_gtid_tag(source.tag)) reader.fail();
    for (std::uint64_t count = reader.u64(); count > 0 && reader.ok(); --count) {
      const Interval interval{reader.u64(), reader.u64() - 1};
      if (!is_valid(interval)) reader.fail();
      if (reader.ok()) insert(set.intervals_[source], interval);
    }
  }
  if (!reader.ok()) return fail(ErrorKind::kGap, "an encoded GTID set is malformed");
  return set;
}

std::string GtidSet::to_string() const {
  std::string out;
  const Uuid* previous = nullptr;
  for (const auto& [source, list] : intervals_) {
    if (previous == nullptr || *previous != source.uuid) {
      if (previous != nullptr) out += ',';
      append_uuid(out, source.uuid);
    }
    previous = &source.uuid;
    if (!source.tag.empty()) out.append(":").append(source.tag);
    for (const Interval interval : list) {
      out.append(":").append(std::to_string(interval.first));
      if (interval.last > interval.first) out.append("-").append(std::to_string(interval.last));
    }
  }
  return out;
}

std::string GtidSet::encode() const {
  const bool tagged =
      std::ranges::any_of(intervals_, [](const auto& entry) { return !entry.first.tag.empty(); });
  const std::uint64_t sources = intervals_.size();
  std::string out;
  append_little_endian(out, tagged ? kTaggedFormat << 56 | sources << 8 | kTaggedFormat : sources,
                       8);
  for (const auto& [source, list] : intervals_) {
    out += bytes_of(source.uuid);
    if (tagged) append_little_endian(out, source.tag.size() * 2, 1);
    out += source.tag;
    append_little_endian(out, list.size(), 8);
    for (const Interval interval : list) {
      append_little_endian(out, interval.first, 8);
      append_little_endian(out, interval.last + 1, 8);
    }
  }
  return out;
}

bool GtidSet::contains(const Gtid& gtid) const {
  const auto found = intervals_.find(gtid.source);
  return found != intervals_.end() && covers(found->second, {gtid.number, gtid.number});
}

bool GtidSet::contains(const GtidSet& other) const {
  for (const auto& [source, list] : other.intervals_) {
    const auto found = intervals_.find(source);
    if (found == intervals_.end()) return false;
    for (const Interval interval : list) {
      if (!covers(found->second, interval)) return false;
    }
  }
  return true;
}

void GtidSet::add(const Gtid& gtid) {
  insert(intervals_[gtid.source], {gtid.number, gtid.number});
}

void GtidSet::add(const GtidSet& other) {
  if (&other == this) return;
  for (const auto& [source, list] : other.intervals_) {
    std::vector<Interval>& mine = intervals_[source];
    for (const Interval interval : list) insert(mine, interval);
  }
}

void GtidSet::subtract(const GtidSet& other) {
  for (auto& [source, list] : intervals_) {
    const auto found = other.intervals_.find(source);
    if (found != other.intervals_.end()) list = difference(list, found->second);
  }
  std::erase_if(intervals_, [](const auto& entry) { return entry.second.empty(); });
}

std::string MariaGtid::to_string() const {
  return text("{}-{}-{}", domain, server, sequence);
}

Result<MariaGtidList> MariaGtidList::parse(std::string_view input) {
  MariaGtidList list;
  if (trim(input).empty()) return list;
  for (const std::string_view entry : split(input, ',')) {
    const std::vector<std::string_view> parts = split(trim(entry), '-');
    const auto domain = parse_number<std::uint32_t>(parts.front());
    const auto server = parse_number<std::uint32_t>(parts[parts.size() / 2]);
    const auto sequence = parse_number<std::uint64_t>(parts.back());
    if (parts.size() != 3 || !domain || !server || !sequence) {
      return fail(ErrorKind::kConfig, text("'{}' is not a MariaDB GTID", trim(entry)),
                  "Write the position as the server prints it, such as 0-1-23.");
    }
    list.add({*domain, *server, *sequence});
  }
  return list;
}

Result<MariaGtidList> MariaGtidList::decode(std::string_view encoded) {
  ByteReader reader(encoded);
  MariaGtidList list;
  // The top four bits are flags.
  for (std::uint32_t count = reader.u32() & 0x0fffffff; count > 0 && reader.ok(); --count) {
    list.add({reader.u32(), reader.u32(), reader.u64()});
  }
  if (!reader.ok()) return fail(ErrorKind::kGap, "an encoded GTID list is malformed");
  return list;
}

std::string MariaGtidList::to_string() const {
  std::vector<std::string> parts;
  parts.reserve(gtids_.size());
  for (const MariaGtid& gtid : gtids_) parts.push_back(gtid.to_string());
  return join(parts, ",");
}

bool MariaGtidList::contains(const MariaGtid& gtid) const {
  const auto found = std::ranges::lower_bound(gtids_, gtid.domain, {}, &MariaGtid::domain);
  return found != gtids_.end() && found->domain == gtid.domain && found->sequence >= gtid.sequence;
}

bool MariaGtidList::contains(const MariaGtidList& other) const {
  return std::ranges::all_of(other.gtids_, [&](const MariaGtid& gtid) { return contains(gtid); });
}

void MariaGtidList::add(const MariaGtid& gtid) {
  const auto found = std::ranges::lower_bound(gtids_, gtid.domain, {}, &MariaGtid::domain);
  if (found != gtids_.end() && found->domain == gtid.domain) {
    *found = gtid;
  } else {
    gtids_.insert(found, gtid);
  }
}

}  // namespace tailrace::mysql
