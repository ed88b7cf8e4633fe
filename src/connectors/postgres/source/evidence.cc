#include "connectors/postgres/source/evidence.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace tailrace::postgres {
namespace {

constexpr auto kTrusts = std::to_array<std::string_view>({"followed", "unread", "stale"});

template <typename Map>
Json write_numbers(const Map& numbers) {
  Json json = Json::object();
  for (const auto& [key, value] : numbers) json.set(std::to_string(key), value);
  return json;
}

template <typename Key, typename Read>
auto read_members(const Json& json, const Read& read) {
  std::map<Key, std::invoke_result_t<Read, const Json&>> members;
  const std::vector<std::string> names = json.names();
  const std::vector<Json> items = json.items();
  for (std::size_t i = 0; i < names.size(); ++i) {
    members[parse_number<Key>(names[i]).value_or(0)] = std::invoke(read, items[i]);
  }
  return members;
}

Oid read_oid(const Json& json) {
  return static_cast<Oid>(json.integer());
}

Json write_marks(const std::set<NameMark>& marks) {
  Json json = Json::array();
  for (const NameMark& mark : marks) {
    json.push(Json()
                  .set("type", mark.type)
                  .set("last", mark.last)
                  .set("digest", std::to_string(mark.digest)));
  }
  return json;
}

std::set<NameMark> read_marks(const Json& json) {
  std::set<NameMark> marks;
  for (const Json& mark : json.items()) {
    marks.insert({mark["type"].string(), read_oid(mark["last"]),
                  parse_number<std::uint64_t>(mark["digest"].string()).value_or(0)});
  }
  return marks;
}

}  // namespace

void write_evidence(const Evidence& evidence, Oid table, Json& entry) {
  entry.set("last_number", evidence.last_number).set("edits", write_numbers(evidence.edits));
  entry.set("membership", evidence.membership);
  if (const auto own = evidence.heaps.find(table); own != evidence.heaps.end()) {
    entry.set("heap", write_heap(own->second));
  }
  if (!evidence.names.empty()) entry.set("names", write_marks(evidence.names));
  if (!evidence.read_names.empty()) entry.set("read_names", write_marks(evidence.read_names));
  if (!evidence.is_complete) return;
  Json types = Json::object();
  for (const auto& [column, stamps] : evidence.types) {
    types.set(std::to_string(column), write_numbers(stamps));
  }
  entry.set("publication", evidence.publication).set("via_root", evidence.via_root);
  entry.set("key_constraint", evidence.key_constraint).set("types", std::move(types));
}

Evidence read_evidence(const Json& entry, Oid table) {
  const bool is_complete = !entry["publication"].is_null();
  Evidence evidence{
      .is_complete = is_complete,
      .last_number = static_cast<int>(entry["last_number"].integer()),
      .edits = read_members<int>(entry["edits"], &Json::integer),
      .membership = read_oid(entry["membership"]),
      .publication = entry["publication"].string(),
      .via_root = !is_complete || entry["via_root"].boolean(),
      .key_constraint = read_oid(entry["key_constraint"]),
      .types = read_members<int>(
          entry["types"], [](const Json& json) { return read_members<Oid>(json, &Json::integer); }),
      .names = read_marks(entry["names"]),
      .read_names = read_marks(entry["read_names"]),
      .heaps = read_members<Oid>(entry["files"],
                                 [](const Json& file) { return Heap{.file = read_oid(file)}; })};
  if (!entry["heap"].is_null()) evidence.heaps[table] = read_heap(entry["heap"]);
  return evidence;
}

Json write_heap(const Heap& heap) {
  Json json;
  json.set("file", heap.file).set("toast", heap.toast);
  if (heap.membership != 0) json.set("membership", heap.membership);
  if (!heap.link.empty()) json.set("link", heap.link);
  if (const auto& [count, ever_made] = heap.past_listings; count != 0) {
    json.set("past_listings", count).set("listings_made", ever_made);
  }
  if (heap.trust != Heap::Trust::kFollowed) {
    json.set("trust", kTrusts.at(std::to_underlying(heap.trust)));
  }
  if (heap.bounds.empty()) return json;
  Json bounds = Json::array();
  for (const PartitionBound& bound : heap.bounds) {
    bounds.push(Json().set("column", bound.column).set("clause", bound.clause));
  }
  return json.set("bounds", std::move(bounds));
}

Heap read_heap(const Json& entry) {
  Heap heap{read_oid(entry["file"]), read_oid(entry["toast"]), read_oid(entry["membership"]),
            entry["link"].string()};
  for (const Json& bound : entry["bounds"].items()) {
    heap.bounds.push_back({static_cast<int>(bound["column"].integer()), bound["clause"].string()});
  }
  heap.past_listings = {entry["past_listings"].integer(), entry["listings_made"].integer()};
  if (const std::string trust = entry["trust"].string(); !trust.empty()) {
    heap.trust = trust == kTrusts[1] ? Heap::Trust::kUnread : Heap::Trust::kStale;
  }
  return heap;
}

}  // namespace tailrace::postgres
