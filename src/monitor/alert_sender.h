#pragma once

#include <memory>
#include <set>
#include <string>

#include "monitor/alerts.h"
#include "monitor/monitor_options.h"

namespace tailrace::monitor {

// Posts alerts in order, on a thread of its own, trying each until it is taken. It notes in the
// state folder which are firing, so that a restart neither repeats them nor forgets to clear them.
class AlertSender {
 public:
  AlertSender(const MonitorOptions& options, std::string pipeline,
              const std::string& state_directory);
  AlertSender(const AlertSender&) = delete;
  AlertSender& operator=(const AlertSender&) = delete;
  // Gives what is queued a few seconds.
  ~AlertSender();

  // Those that were firing when this was made.
  [[nodiscard]] const std::set<std::string>& left_firing() const { return left_firing_; }

  // Never waits.
  void send(const Alert& alert);

 private:
  class Courier;

  std::string pipeline_;
  std::string source_;
  std::string sink_;
  AlertFormat format_;
  std::set<std::string> left_firing_;
  std::shared_ptr<Courier> courier_;
};

}  // namespace tailrace::monitor
