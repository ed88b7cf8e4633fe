#pragma once

#include <optional>

#include "connectors/sqlite/store.h"
#include "model/pipeline_directory.h"

namespace tailrace::sqlite {

// The pipelines that write to one file. The lock on claims is the file's own write lock, which the
// commit of the claim lets go.
class TargetDirectory final : public SharedTarget {
 public:
  // `database` is empty while the file is missing.
  TargetDirectory(std::optional<Database>& database, Store& store, std::string path,
                  std::string pipeline)
      : database_(database),
        store_(store),
        path_(std::move(path)),
        pipeline_(std::move(pipeline)) {}

  Result<std::vector<ListedPipeline>> others() override;
  Result<bool> lock_claims() override;
  Status unlock_claims() override;

 private:
  std::optional<Database>& database_;
  Store& store_;
  const std::string path_;
  const std::string pipeline_;
};

}  // namespace tailrace::sqlite
