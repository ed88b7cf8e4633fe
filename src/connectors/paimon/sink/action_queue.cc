#include "connectors/paimon/sink/action_queue.h"

#include <algorithm>

namespace tailrace::paimon {

std::size_t ActionQueue::bytes() const {
  // The cells are also held encoded, and the pass makes a set of them.
  constexpr std::size_t kBytesPerAction = 384;
  return 3 * arena_->bytes() + actions_.size() * kBytesPerAction;
}

void ActionQueue::add(const OpenTable::Filter& where, const Value* assigned,
                      std::int64_t sequence) {
  auto group = std::ranges::find_if(
      groups_, [&](const Group& other) { return other.filter.fields == where.fields; });
  if (group == groups_.end()) group = groups_.insert(group, {.filter = {.fields = where.fields}});
  group->filter.rows.push_back(where.rows.front());
  group->numbers[encode_columns(where.rows.front(), where.fields)].push_back(actions_.size());
  actions_.push_back({actions_.size(), sequence, where.fields, assigned});
}

OpenTable::Filter ActionQueue::filter() const {
  return groups_.size() == 1 ? groups_.front().filter : OpenTable::Filter();
}

const ActionQueue::Action* ActionQueue::first_for(const Value* row, std::int64_t sequence) const {
  const auto later = std::ranges::upper_bound(actions_, sequence, {}, &Action::sequence);
  return later == actions_.end() ? nullptr : find(row, later->number);
}

const ActionQueue::Action* ActionQueue::find(const Value* row, std::size_t least_number) const {
  std::size_t first = actions_.size();
  for (const Group& group : groups_) {
    const auto alike = group.numbers.find(encode_columns(row, group.filter.fields));
    if (alike == group.numbers.end()) continue;
    const auto number = std::ranges::lower_bound(alike->second, least_number);
    if (number != alike->second.end()) first = std::min(first, *number);
  }
  return first < actions_.size() ? &actions_[first] : nullptr;
}

}  // namespace tailrace::paimon
