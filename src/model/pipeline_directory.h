#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/checkpoint.h"
#include "model/schema.h"

// How pipelines see each other: through the checkpoints that they keep in a server, file or lake.
namespace tailrace {

// The entries that say which tables a pipeline writes, and from where, start with one of these.
inline constexpr auto kListedEntries =
    std::to_array<std::string_view>({"table/", "shape/format", "shape/table/", "shape/target/",
                                     "claim/", "feed", "position", "source/identity"});

struct ListedPipeline {
  std::string name;
  std::string home;  // The database or schema that holds its checkpoint, if there are several.
  bool running = false;
  Checkpoint entries;  // At least those of `kListedEntries`. None before its first commit.
};

// What a source holds besides the selected tables. It is used by the thread that uses the source,
// lasts as long, and changes nothing.
class PipelineDirectory {
 public:
  virtual ~PipelineDirectory() = default;

  // Every pipeline that writes there and whose checkpoint this account may read.
  virtual Result<std::vector<ListedPipeline>> list() = 0;

  // Whether a running pipeline that `list` cannot show reads from that server, which is named as by
  // `Source::server`. It needs no grant.
  virtual Result<bool> hides_pipeline_from(std::string_view server) = 0;

  // Every table that this account can see, selected or not.
  virtual Result<std::vector<TableName>> table_names() = 0;
};

// A sink's view of the other pipelines that write to its target. It is used by the thread that
// uses the sink, and lasts as long.
class SharedTarget {
 public:
  virtual ~SharedTarget() = default;

  // As in `ListedPipeline`, of the sink's own pipeline.
  [[nodiscard]] virtual std::string home() const { return ""; }
  virtual Result<std::vector<ListedPipeline>> others() = 0;

  // One pipeline at a time has this lock, from its look at `others` until it has committed its
  // claim to a table. False if another still has it after about a second. The sink must have been
  // acquired, with no transaction open; destroying it also unlocks.
  virtual Result<bool> lock_claims() = 0;
  virtual Status unlock_claims() = 0;

  // Whether the pipeline with these entries, which writes somewhere else, reads from this target.
  virtual Result<bool> is_source_of(const Checkpoint& /*entries*/) { return false; }
  // For `hides_pipeline_from`, until the sink is destroyed.
  virtual Status announce_source(std::string_view /*server*/) { return {}; }
};

}  // namespace tailrace
