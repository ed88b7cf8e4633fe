#include "base/log.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <string>

#include "base/clock.h"
#include "base/json.h"
#include "base/log_format.h"
#include "base/quoting.h"
#include "base/shell_command.h"
#include "base/text.h"
#include "base/utf8.h"

namespace tailrace {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::mutex output_mutex;
std::string progress_line;
std::atomic<bool> as_json;
PipelineWords pipeline_words;  // Set before there is a second thread.

Json json_entry(std::string_view level, std::string_view message) {
  return Json()
      .set("time", format_instant(wall_micros()))
      .set("level", level)
      .set("message", as_utf8(std::string(message)));
}

void write_json(const Json& entry) {
  std::fputs((entry.dump() + '\n').c_str(), stderr);
}

void write_entry(std::string_view level, std::string_view message) {
  if (as_json) return write_json(json_entry(level, message));
  const std::string time = format_instant(wall_micros());
  const std::scoped_lock lock(output_mutex);
  const std::string entry =
      text("{}{}Z {} {}\n{}", progress_line.empty() ? "" : kClearLine,
           time.substr(0, time.find('.')), level, escape_controls(message), progress_line);
  std::fputs(entry.c_str(), stderr);
}

}  // namespace

void log_info(std::string_view message) {
  write_entry("info", message);
}

void log_warning(std::string_view message) {
  write_entry("warning", complete_commands(message, pipeline_words));
}

void complete_logged_commands(PipelineWords words) {
  pipeline_words = std::move(words);
}

void log_as_json() {
  as_json = true;
}

bool log_error_as_json(const Error& error) {
  if (as_json) write_json(json_entry("error", error.message).set("advice", as_utf8(error.advice)));
  return as_json;
}

void show_progress(std::string_view line) {
  static const bool on_terminal = isatty(STDERR_FILENO) != 0;
  const std::scoped_lock lock(output_mutex);
  if (!on_terminal || as_json || line == progress_line) return;
  progress_line = escape_controls(line);
  std::fputs(text("{}{}", kClearLine, progress_line).c_str(), stderr);
}

}  // namespace tailrace
