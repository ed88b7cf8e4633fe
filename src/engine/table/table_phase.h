#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace tailrace {

// Where a table is. The checkpoint, `status`, the page and the metrics all use these.
enum class TablePhase {
  kStreaming,  // The target has exactly the source's rows, as of the pipeline's position.
  kPartial,    // Likewise for the rows that have changed since a start with no copy.
  kCopying,    // Its rows are being read into a target that had none of them.
  kRepairing,  // Some or all of its rows are being read over those that the target has.
  kReloading,  // All its rows are being read again, into a shadow table if it can have one.
  kSuspended,  // The source has lost track of its definition, and will describe it again.
  kWaiting,    // The source cannot follow it yet, and has said why.
  kParked,     // It has been set aside. Its target stays as it is until it is unparked.
};

inline constexpr std::array kTablePhases{
    TablePhase::kStreaming, TablePhase::kPartial,   TablePhase::kCopying, TablePhase::kRepairing,
    TablePhase::kReloading, TablePhase::kSuspended, TablePhase::kWaiting, TablePhase::kParked};

// All that can move a table to another phase.
enum class PhaseEvent {
  kCopyBegan,
  kReloadBegan,
  kRepairBegan,
  kReadsEnded,             // Nothing is left to read.
  kReadsEndedWithoutCopy,  // Likewise, for a table that has never been read in full.
  kDefinitionLost,
  kSourceWaits,
  kFollowedAgain,  // The source has described the table again.
  kParked,
  kUnparked,
};

// Every transition. An event that does not apply to a phase leaves the table in it.
TablePhase next_phase(TablePhase phase, PhaseEvent event);

// Whether the table's changes are applied, and its rows can be read.
bool is_followed(TablePhase phase);
// Whether fenced reads are under way, so that the target may not be as the source ever was.
bool is_being_filled(TablePhase phase);

// The word for it, which is also stored.
std::string_view name_of(TablePhase phase);
std::optional<TablePhase> parse_phase(std::string_view name);

}  // namespace tailrace
