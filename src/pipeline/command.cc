#include "pipeline/command.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "pipeline/command_desk.h"
#include "pipeline/control_socket.h"
#include "pipeline/pipeline_reader.h"
#include "pipeline/recovery.h"
#include "pipeline/runner.h"

namespace tailrace {
namespace {

// In the order of Command::Kind.
constexpr auto kKinds = std::to_array<std::string_view>({"verify", "backfill", "recover", "move"});
// Of the messages on the socket, as the two processes may be of different releases.
constexpr int kProtocol = 1;

Result<Json> ask_owner(ControlLink& owner, const Json& request, const CommandListener& listener,
                       const std::atomic<bool>& stop) {
  owner.send(request);
  while (!stop) {
    const auto message = owner.receive(Duration(100));
    if (!message && owner.closed()) {
      return fail(ErrorKind::kTransient, "the running pipeline ended before it answered",
                  "Run this command again.");
    }
    if (!message) continue;
    if (auto outcome = read_outcome(*message)) return std::move(*outcome);
    listener(*message);
  }
  return interrupted();
}

}  // namespace

Json Command::to_json() const {
  return Json()
      .set("protocol", kProtocol)
      .set("command", kKinds[std::to_underlying(kind)])
      .set("only", Json::of_strings(only))
      .set("where", where)
      .set("share", share)
      .set("sums", Json::of_strings(sums))
      .set("repair", repair)
      .set("dry_run", dry_run)
      .set("accept_kept", accept_kept)
      .set("delete_kept", delete_kept)
      .set("accept_empty_source", accept_empty_source)
      .set("full", full)
      .set("accept_loss", accept_loss)
      .set("to", Json()
                     .set("kind", std::to_underlying(to.kind))
                     .set("time", to.time)
                     .set("position", to.position));
}

Result<Command> Command::from_json(const Json& json) {
  const auto* kind = std::ranges::find(kKinds, json["command"].string());
  if (json["protocol"].integer() != kProtocol || kind == kKinds.end()) {
    return fail(ErrorKind::kConfig, "the running pipeline does not know this command",
                "Use the same release of Tailrace for both.");
  }
  return Command{.kind = static_cast<Kind>(kind - kKinds.begin()),
                 .only = json["only"].strings(),
                 .where = json["where"].string(),
                 .share = std::clamp(json["share"].number(), 1e-12, 1.0),
                 .sums = json["sums"].strings(),
                 .repair = json["repair"].boolean(),
                 .dry_run = json["dry_run"].boolean(),
                 .accept_kept = json["accept_kept"].boolean(),
                 .delete_kept = json["delete_kept"].boolean(),
                 .accept_empty_source = json["accept_empty_source"].boolean(),
                 .full = json["full"].boolean(),
                 .accept_loss = json["accept_loss"].string(),
                 .to = {static_cast<StartPoint::Kind>(json["to"]["kind"].integer()),
                        json["to"]["time"].integer(), json["to"]["position"].string()}};
}

Result<Json> run_command(const Command& command, const PipelineOptions& options,
                         const Connectors& connectors, const CommandListener& listener,
                         const std::atomic<bool>& stop) {
  auto owner = ControlLink::connect(options.state_directory);
  if (command.dry_run) {
    const SavedPipeline saved =
        TRY(read_saved_pipeline(options, connectors, /*only_compares=*/true));
    // An owner that is holding would first try its backlog again.
    if (!owner || saved.status.checkpoint.contains(kIncidentEntry)) {
      owner.reset();
      return TRY(PipelineReader::open(saved, connectors, stop))->preview_repair(command, listener);
    }
  }
  if (owner) {
    Json request = command.to_json().set("pipeline", options.identity);
    request.set("rules", rules_to_json(TRY(given_rules(options))));
    return ask_owner(*owner, request, listener, stop);
  }
  const bool only_compares = command.kind == Command::Kind::kVerify && !command.repair &&
                             !options.repair_conflicts && !options.recover_gaps;
  PipelineOptions own = TRY(read_saved_pipeline(options, connectors, only_compares)).options;
  own.until_caught_up = true;
  own.from_given = own.hold_on_fatal = false;
  own.verify_every.reset();
  own.repair_conflicts = own.repair_conflicts || command.repair;
  // A slip in the arguments must not drop tables from the pipeline, or add any.
  if (own.selection.serialize() != options.selection.serialize()) {
    log_info("using the tables that the pipeline last ran with; --only narrows them");
  }

  Result<Json> outcome = interrupted();
  CommandDesk desk(options.identity);
  desk.add(command, [&](const Json& message) {
    if (auto last = read_outcome(message)) {
      outcome = std::move(*last);
    } else {
      listener(message);
    }
  });
  TRY(run_as_owner(own, connectors, desk, WhenOwned::kRefuse, stop));
  return outcome;
}

}  // namespace tailrace
