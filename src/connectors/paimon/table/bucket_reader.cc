#include "connectors/paimon/table/bucket_reader.h"

#include <algorithm>

namespace tailrace::paimon {

BucketReader::BucketReader(TableFolder& folder, SchemaPtr schema, Files files, Recent recent,
                           CursorPool& pool, const Search& search,
                           std::span<const std::string> prefixes)
    : recent_(std::move(recent)),
      cursor_(folder, std::move(schema), std::move(files), *recent_.records, &pool),
      search_(search),
      prefixes_(prefixes) {}

Status BucketReader::start() {
  TRY(seek_prefix());
  return skip_to_match();
}

Status BucketReader::next() {
  TRY(cursor_.next());
  return skip_to_match();
}

Status BucketReader::seek_prefix() {
  return prefixes_.empty() ? Status() : cursor_.seek(std::max(prefixes_.front(), search_.from));
}

Status BucketReader::skip_to_match() {
  while (!at_end()) {
    if (!record().key.starts_with(prefixes_.front())) {
      prefixes_ = prefixes_.subspan(1);
      TRY(seek_prefix());
      continue;
    }
    if (!record().removes() &&
        (search_.fields.empty() ||
         search_.matches.contains(encode_columns(TRY(row(search_.fields)), search_.fields)))) {
      break;
    }
    TRY(cursor_.next());
  }
  return {};
}

}  // namespace tailrace::paimon
