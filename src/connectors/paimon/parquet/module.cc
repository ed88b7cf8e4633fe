#include "connectors/paimon/parquet/module.h"

#include "connectors/paimon/parquet/arrow_glue.h"

namespace tailrace::paimon {
namespace {

class Module final : public ParquetModule {
 public:
  [[nodiscard]] Result<std::unique_ptr<ParquetWriter>> write(
      std::unique_ptr<Output> output, std::span<const ParquetColumn> columns,
      std::string_view compression) const override {
    return open_parquet_writer(std::move(output), columns, compression);
  }

  [[nodiscard]] Result<std::unique_ptr<ParquetReader>> read(std::unique_ptr<Input> input,
                                                            std::uint64_t size) const override {
    return open_parquet_reader(std::move(input), size);
  }
};

}  // namespace
}  // namespace tailrace::paimon

extern "C" [[gnu::visibility("default")]] const tailrace::paimon::ParquetModule*
tailrace_parquet_2() {
  static const tailrace::paimon::Module module;
  return &module;
}
