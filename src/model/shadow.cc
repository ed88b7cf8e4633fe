#include "model/shadow.h"

namespace tailrace {
namespace {

constexpr const char* kShadowOf = "shadow_of";

bool keeps_definition(const TableChange& swap) {
  for (std::size_t i = 0; i < swap.columns.size(); ++i) {
    if (swap.columns[i].before != i) return false;
  }
  return *swap.before == *swap.after;
}

}  // namespace

TablePtr shadow_definition(const Table& table, std::string name) {
  auto shadow = std::make_shared<Table>(table);
  shadow->attributes[kShadowOf] = table.name.table;
  shadow->name.table = std::move(name);
  return shadow;
}

bool is_shadow(const Table& table) {
  return table.attributes.contains(kShadowOf);
}

TableName shown_name(const Table& table) {
  return is_shadow(table) ? TableName{table.name.database, table.attributes.at(kShadowOf)}
                          : table.name;
}

std::vector<TableChange> emptying_steps(const TableChange& swap) {
  using Kind = TableChange::Kind;
  std::vector<TableChange> steps{{.kind = Kind::kTruncate, .before = swap.before}};
  if (keeps_definition(swap)) return steps;
  steps.push_back({Kind::kAlter, swap.before, swap.after, swap.columns, /*reload=*/true});
  return steps;
}

}  // namespace tailrace
