#include "connectors/mysql/sink/intent.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/fault.h"
#include "base/text.h"
#include "kit/apply/messages.h"

namespace tailrace::mysql::sink {
namespace {

// The actions and the edits.
constexpr const char* kIntentEntry = "sink/intent";
// The number of the first action that may not have run. If it may have been sent, and cannot be
// taken twice, a space and its witness from just before follow.
constexpr const char* kProgressEntry = "sink/progress";

void append_field(std::string& out, std::string_view field) {
  append_little_endian(out, field.size(), 4);
  out += field;
}

std::unexpected<Error> malformed() {
  return fail(ErrorKind::kFatal, "the unfinished schema change in the checkpoint is malformed",
              "Restore the target from a backup, or start again with another --name.");
}

}  // namespace

Status IntentRunner::run(std::vector<Action> actions, CheckpointEdits edits) {
  if (actions.empty()) return store_.commit(edits);
  actions_ = std::move(actions);
  edits_ = std::move(edits);
  return run_from(0, {{kIntentEntry, encode()}});
}

Status IntentRunner::resume(Checkpoint& checkpoint) {
  const auto intent = checkpoint.find(kIntentEntry);
  if (intent == checkpoint.end()) return {};
  TRY(decode(intent->second));
  const std::vector<std::string_view> progress = split(checkpoint[kProgressEntry], ' ');
  std::optional<std::size_t> next = parse_number<std::size_t>(progress.front());
  if (!next || *next >= actions_.size()) return malformed();
  if (progress.size() > 1 && TRY(observe(actions_[*next])) != progress[1]) ++*next;
  TRY(run_from(*next, {}));
  apply_edits(edits_, checkpoint);
  hide_intent(checkpoint);
  return {};
}

std::string IntentRunner::encode() const {
  std::string encoded;
  append_little_endian(encoded, actions_.size(), 4);
  for (const Action& action : actions_) {
    encoded += static_cast<char>(action.kind);
    append_field(encoded, action.statement);
    append_field(encoded, action.watched.database);
    append_field(encoded, action.watched.table);
  }
  for (const auto& [name, value] : edits_) {
    append_field(encoded, name);
    encoded += static_cast<char>(value.has_value());
    if (value) append_field(encoded, *value);
  }
  return encoded;
}

Status IntentRunner::decode(std::string_view encoded) {
  ByteReader reader(encoded);
  const auto field = [&] { return std::string(reader.take(reader.u32())); };
  for (std::uint32_t count = reader.u32(); count > 0 && reader.ok(); --count) {
    actions_.push_back({static_cast<Action::Kind>(reader.u8()), field(), {field(), field()}});
  }
  while (!reader.empty()) {
    std::optional<std::string>& value = edits_[field()];
    if (reader.u8() != 0) value = field();
  }
  return reader.ok() ? Status() : malformed();
}

Status IntentRunner::run_from(std::size_t first, CheckpointEdits pending) {
  for (std::size_t i = first; i < actions_.size(); ++i) {
    const Action& action = actions_[i];
    const std::string seen = action.is_repeatable() ? "" : TRY(observe(action));
    if (i == first || !action.is_repeatable() || action.kind != actions_[i - 1].kind) {
      pending[kProgressEntry] = std::string(trim(text("{} {}", i, seen)));
      TRY(store_.commit(std::exchange(pending, {})));
      fault_point("sink.after_intent");
    }
    catalog_.forget(action.watched);
    if (action.kind == Action::Kind::kLastUnlessReferenced) {
      if (TRY(drop_unless_referenced(action))) break;
    } else if (auto done = connection_.execute(action.statement); !done) {
      if (action.kind != Action::Kind::kOptional || done.error().kind != ErrorKind::kFatal) {
        return give_up(i, seen, std::move(done).error());
      }
      sql::warn_of_lost_default(action.watched, done.error().message);
    }
    fault_point("sink.after_ddl");
  }
  pending = edits_;
  pending[kIntentEntry] = pending[kProgressEntry] = std::nullopt;
  TRY(store_.commit(pending));
  fault_point("sink.after_alter");
  return {};
}

// The catalog shows an account only the foreign keys of tables that it may use. A drop finds all.
Result<bool> IntentRunner::drop_unless_referenced(const Action& action) {
  const auto dropped = connection_.execute("SET foreign_key_checks = 1;" + action.statement);
  if (!dropped && dropped.error().kind == ErrorKind::kTransient) {
    return std::unexpected(dropped.error());
  }
  TRY(connection_.execute("SET foreign_key_checks = 0"));
  if (!dropped) sql::tell_of_copy_from_shadow(action.watched, "foreign keys refer to it");
  return dropped.has_value();
}

Result<std::string> IntentRunner::observe(const Action& action) {
  TRY(catalog_.load({&action.watched, 1}));
  return witness(action.kind, catalog_.loaded(action.watched));
}

// The user will now change the target by hand, which must not be taken for the action's work.
Status IntentRunner::give_up(std::size_t failed, const std::string& seen, Error error) {
  const Action& action = actions_[failed];
  const auto creates = [](const Action& earlier) { return earlier.kind == Action::Kind::kCreate; };
  // After a crash, any of a run of repeatable actions may have run before this one failed.
  const bool alone = creates(action) || !action.is_repeatable() || failed + 1 == actions_.size();
  const bool harmless = alone && std::ranges::all_of(std::span(actions_).first(failed), creates);
  if (!connection_.broken() && (action.is_repeatable() || TRY(observe(action)) == seen)) {
    if (harmless) {
      TRY(store_.commit({{kIntentEntry, std::nullopt}, {kProgressEntry, std::nullopt}}));
    } else if (!action.is_repeatable()) {
      TRY(store_.commit({{kProgressEntry, text("{}", failed)}}));
    }
  }
  if (error.kind == ErrorKind::kFatal) {
    error.advice = "Change the target so that it accepts this statement, and run again.";
  }
  constexpr std::size_t kShownBytes = 2000;
  const std::string_view shown = std::string_view(action.statement).substr(0, kShownBytes);
  return std::unexpected(std::move(error).within(text("cannot run on the target: {}", shown)));
}

void hide_intent(Checkpoint& checkpoint) {
  checkpoint.erase(kIntentEntry);
  checkpoint.erase(kProgressEntry);
}

}  // namespace tailrace::mysql::sink
