#pragma once

#include "connectors/postgres/client/connection.h"
#include "model/pipeline_directory.h"

// The pipelines that keep their checkpoints in a PostgreSQL database, in whichever schema.
namespace tailrace::postgres {

// The key of an advisory lock. A pipeline's lease is named by its home and its own name.
std::uint64_t lock_key(const TableName& scope);
// A query for the `pid` of each session that holds that lock.
std::string holders_query(std::uint64_t key);

class Directory final : public PipelineDirectory {
 public:
  explicit Directory(Connection& connection) : connection_(connection) {}

  Result<std::vector<ListedPipeline>> list() override;
  Result<bool> hides_pipeline_from(std::string_view server) override;
  Result<std::vector<TableName>> table_names() override;

 private:
  Connection& connection_;
};

// Its locks are advisory locks of the session.
class TargetDirectory final : public SharedTarget {
 public:
  TargetDirectory(Connection& connection, std::string home, std::string pipeline)
      : connection_(connection), home_(std::move(home)), pipeline_(std::move(pipeline)) {}

  [[nodiscard]] std::string home() const override { return home_; }
  Result<std::vector<ListedPipeline>> others() override;
  Result<bool> lock_claims() override;
  Status unlock_claims() override;
  Result<bool> is_source_of(const Checkpoint& entries) override;
  Status announce_source(std::string_view server) override;

 private:
  Connection& connection_;
  const std::string home_;
  const std::string pipeline_;
};

}  // namespace tailrace::postgres
