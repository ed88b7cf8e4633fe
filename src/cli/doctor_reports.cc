#include "cli/doctor_reports.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "cli/reports.h"

namespace tailrace::cli {
namespace {

using Cause = Ailment::Cause;

// In the order of the enumeration.
constexpr auto kCauses = std::to_array<std::string_view>(
    {"network", "grants", "settings", "schema", "conflict", "value", "server-id", "other-source",
     "behind", "diverged", "purged", "damage", "other"});

std::string describe_span(std::int64_t from, std::int64_t to) {
  if (from == 0) return to == 0 ? "" : "before " + format_instant(to);
  if (to == 0) return "after " + format_instant(from);
  return text("{} to {}", format_instant(from), format_instant(to));
}

std::string field(std::string_view label, std::string_view value) {
  return value.empty() ? "" : text("{:<11}{}\n", label, value);
}

std::string describe_range(const DamagedRange& range) {
  const std::string head =
      range.torn_tail ? text("Torn tail at byte {}: {}\n", range.start, range.cause)
                      : text("Damage in bytes {} to {}: {}\n", range.start, range.end, range.cause);
  std::string next = range.next_good;
  if (range.resume_offset) next += text(", at byte {}", *range.resume_offset);
  const std::string details = field("Lost", range.lost.empty() ? "no transaction" : range.lost) +
                              field("Tables", join(range.tables, ", ")) +
                              field("Time", describe_span(range.from_time, range.to_time)) +
                              field("Last good", range.last_good) + field("Next good", next);
  return head + indented(trim(details));
}

std::string_view verdict(const FileDiagnosis& file) {
  if (std::ranges::contains(file.damage, false, &DamagedRange::torn_tail)) return "damaged";
  if (file.damage.empty()) return "sound";
  return file.in_use ? "sound as far as it is written" : "cut short";
}

std::string describe_ailment(const Ailment& ailment) {
  return text("{}: {}\n{}", kCauses[std::to_underlying(ailment.cause)], ailment.message,
              indented(ailment.advice));
}

Json ailments_to_json(std::span<const Ailment> ailments) {
  Json all = Json::array();
  for (const Ailment& ailment : ailments) {
    all.push(Json()
                 .set("cause", kCauses[std::to_underlying(ailment.cause)])
                 .set("message", ailment.message)
                 .set("advice", unless_empty(ailment.advice)));
  }
  return all;
}

struct NextStep {
  std::string reason;
  std::string command;  // May be empty.
};

std::vector<NextStep> next_steps(const DoctorReport& report, const PipelineWords& pipeline) {
  if (report.is_sound()) return {};
  const auto command = [&](std::string_view name) {
    if (name == "run" && !pipeline.for_run.empty()) return "tailrace run " + pipeline.for_run;
    // A run with only some of its rules would do harm.
    return text("tailrace {} {}", name == "run" ? "doctor" : name, pipeline.for_command);
  };
  if (report.gap) {
    std::vector<NextStep> steps{{"To go on, and repair every table:", command("recover")}};
    if (report.where.empty()) return steps;
    steps.push_back(
        {"Or faster, if every write sets that column. The times are UTC, with five minutes added "
         "at each end:",
         text("{} --where \"{}\"", command("recover"), report.where)});
    return steps;
  }
  const auto serving = std::ranges::find_if(
      report.hosts, [](const HostDiagnosis& host) { return host.ailments.empty(); });
  if (report.ailments.empty() && serving != report.hosts.end()) {
    return {{text("Nothing is lost: {} has all that the pipeline needs.", serving->host),
             report.owner || pipeline.for_run.empty() ? "" : command("run")}};
  }
  if (std::ranges::contains(report.ailments, Cause::kConflict, &Ailment::cause)) {
    return {{"To mend the target and go on:", command("verify") + " --repair"}};
  }
  const auto may_serve_yet = [](const HostDiagnosis& host) {
    return std::ranges::contains(host.ailments, Cause::kNetwork, &Ailment::cause) ||
           std::ranges::contains(host.ailments, Cause::kBehind, &Ailment::cause);
  };
  if (report.hosts.size() > 1 && std::ranges::any_of(report.hosts, may_serve_yet)) {
    return {
        {"A host that is down or behind may have what the others lack. Wait for it, or take "
         "it out of the address, and then:",
         command("doctor")}};
  }
  return {{"Mend that, and then:", command("run")}};
}

}  // namespace

bool is_sound(const FileDiagnosis& file) {
  return verdict(file).starts_with("sound");
}

std::string to_text(std::span<const FileDiagnosis> files) {
  std::string output;
  for (const FileDiagnosis& file : files) {
    if (!output.empty()) output += '\n';
    output += text("{}: {}\n  {}, {}, {}", file.path, verdict(file), file.kind,
                   counted(file.size, "byte"), counted(file.transactions, "whole transaction"));
    if (file.transactions > 0) output += ", " + describe_span(file.from_time, file.to_time);
    output += '\n';
    for (const DamagedRange& range : file.damage) output += indented(trim(describe_range(range)));
    for (const std::string& note : file.notes) output += indented(note);
  }
  return printable(output);
}

std::string to_json(std::span<const FileDiagnosis> files) {
  Json all = Json::array();
  for (const FileDiagnosis& file : files) {
    Json damage = Json::array();
    for (const DamagedRange& range : file.damage) {
      Json json;
      json.set("kind", range.torn_tail ? "torn-tail" : "damage").set("cause", range.cause);
      json.set("start", range.start).set("end", range.end);
      json.set("resume_offset", range.resume_offset ? Json(*range.resume_offset) : Json());
      json.set("last_good", unless_empty(range.last_good));
      json.set("next_good", unless_empty(range.next_good));
      json.set("lost", unless_empty(range.lost)).set("tables", Json::of_strings(range.tables));
      json.set("from_time", instant_to_json(range.from_time))
          .set("to_time", instant_to_json(range.to_time));
      damage.push(std::move(json));
    }
    Json json;
    json.set("path", file.path).set("ok", is_sound(file)).set("kind", file.kind);
    json.set("size", file.size).set("in_use", file.in_use).set("transactions", file.transactions);
    json.set("from_time", instant_to_json(file.from_time))
        .set("to_time", instant_to_json(file.to_time));
    json.set("damage", std::move(damage)).set("notes", Json::of_strings(file.notes));
    all.push(std::move(json));
  }
  Json json;
  json.set("ok", std::ranges::all_of(files, is_sound)).set("files", std::move(all));
  return json.dump() + '\n';
}

std::string to_text(const DoctorReport& report, const PipelineWords& pipeline) {
  std::string output = field("Position", report.position) +
                       field("Owner", report.owner.value_or("none; it is not running"));
  for (const HostDiagnosis& host : report.hosts) {
    output += field("Host", host.host + (host.ailments.empty() ? ": its log is sound" : ""));
    for (const Ailment& ailment : host.ailments)
      output += indented(trim(describe_ailment(ailment)));
  }
  for (const Ailment& ailment : report.ailments) output += '\n' + describe_ailment(ailment);
  if (report.gap) {
    output += report.hosts.size() > 1 ? "\nNo listed host can send this part of the log:\n"
                                      : "\nThere is a gap in the log:\n";
    output +=
        indented(trim(field("Lost", report.gap->lost) +
                      field("Time", describe_span(report.gap->from_time, report.gap->to_time)) +
                      field("Altered", join(report.copied, ", "))));
    if (report.hosts.size() == 1) {
      output += "If a replica has that part, list it in the source's address to lose nothing.\n";
    }
  }
  if (!report.warnings.empty()) output += '\n';
  for (const Finding& warning : report.warnings) {
    output += text("warning: {}\n{}", warning.message, indented(warning.remedy));
  }
  output += report.is_sound() ? "\nNothing is wrong.\n" : "\n";
  for (const NextStep& step : next_steps(report, pipeline)) {
    output += text("{}\n{}", step.reason, indented(step.command));
  }
  return printable(output);
}

std::string to_json(const DoctorReport& report, const PipelineWords& pipeline) {
  Json hosts = Json::array();
  for (const HostDiagnosis& host : report.hosts) {
    hosts.push(Json().set("host", host.host).set("problems", ailments_to_json(host.ailments)));
  }
  Json gap;
  if (report.gap) {
    gap.set("cause", report.gap->cause).set("lost", report.gap->lost);
    gap.set("from_time", instant_to_json(report.gap->from_time));
    gap.set("to_time", instant_to_json(report.gap->to_time));
    gap.set("altered", Json::of_strings(report.copied)).set("where", unless_empty(report.where));
  }
  Json commands = Json::array();
  for (const NextStep& step : next_steps(report, pipeline)) {
    if (!step.command.empty()) commands.push(step.command);
  }
  Json json;
  json.set("ok", report.is_sound()).set("position", unless_empty(report.position));
  json.set("owner", unless_empty(report.owner.value_or("")));
  json.set("problems", ailments_to_json(report.ailments)).set("hosts", std::move(hosts));
  json.set("gap", std::move(gap)).set("warnings", findings_to_json(report.warnings));
  return json.set("next", std::move(commands)).dump() + '\n';
}

}  // namespace tailrace::cli
