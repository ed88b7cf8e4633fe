#pragma once

#include <memory>
#include <set>

#include "connectors/mysql/client/connection.h"
#include "model/pipeline_directory.h"

// The pipelines that keep their checkpoints in a MySQL server, in whichever database.
namespace tailrace::mysql {

// The name of the lock that is a pipeline's lease, as a literal.
std::string lease_name(const ServerFacts& server, const std::string& home,
                       const std::string& pipeline);

class Directory final : public PipelineDirectory {
 public:
  // A source replaces its connection when it moves to another host.
  explicit Directory(const std::unique_ptr<Connection>& connection) : connection_(connection) {}

  Result<std::vector<ListedPipeline>> list() override;
  Result<bool> hides_pipeline_from(std::string_view server) override;
  Result<std::vector<TableName>> table_names() override;

 private:
  const std::unique_ptr<Connection>& connection_;
};

// Its locks are named locks of the session.
class TargetDirectory final : public SharedTarget {
 public:
  TargetDirectory(Connection& connection, std::string home, std::string pipeline)
      : connection_(connection), home_(std::move(home)), pipeline_(std::move(pipeline)) {}

  [[nodiscard]] std::string home() const override;
  Result<std::vector<ListedPipeline>> others() override;
  Result<bool> lock_claims() override;
  Status unlock_claims() override;
  Result<bool> is_source_of(const Checkpoint& entries) override;
  Status announce_source(std::string_view server) override;

 private:
  Connection& connection_;
  const std::string home_;
  const std::string pipeline_;
  std::set<std::string, std::less<>> announced_;
};

}  // namespace tailrace::mysql
