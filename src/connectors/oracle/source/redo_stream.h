#pragma once

#include "connectors/oracle/source/catalog.h"
#include "connectors/oracle/source/log_follower.h"
#include "connectors/oracle/source/redo_position.h"
#include "model/source.h"

namespace tailrace::oracle {

// All that an `oracle-redo:` address and the options say.
struct RedoSettings {
  SourceOptions options;
  Dictionary dictionary;
  std::vector<std::string> folders;
  Duration gap_wait{0};  // How long a log may be missing or damaged before that is a gap.
  // The user vouches that no DDL lies between the dictionary's SCN and the logs that are read.
  bool accepts_unseen_ddl = false;

  [[nodiscard]] LogFolder folder() const { return {folders, dictionary.checksums}; }
};

// `settings` outlive the stream. It begins with `opening`, if that is not null.
std::unique_ptr<ChangeStream> open_redo_stream(const RedoSettings& settings,
                                               const RedoPosition& position,
                                               std::span<const TablePtr> tables,
                                               std::shared_ptr<const SchemaChange> opening);

// Fails if the dictionary's `tables` are not as they were right after `from`, or if the logs end
// too soon to tell. `cause` is the statement at that place, if they are to follow one.
Status vouch_for(const RedoSettings& settings, std::span<const TablePtr> tables,
                 const RedoPosition& from, std::optional<DdlKind> cause);

}  // namespace tailrace::oracle
