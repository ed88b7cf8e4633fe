#include "monitor/monitor.h"

#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "base/wakeup.h"
#include "monitor/alert_sender.h"
#include "monitor/http_server.h"
#include "monitor/metrics.h"
#include "monitor/page_data.h"

namespace tailrace::monitor {
namespace {

constexpr Duration kTick(1000);

constexpr const char* kPage =
#include "page/index.html.inc"
    ;
constexpr const char* kStyle =
#include "page/page.css.inc"
    ;
constexpr const char* kScript =
#include "page/page.js.inc"
    ;

class Monitor {
 public:
  Monitor(const PipelineOptions& pipeline, const Connectors& connectors,
          const MonitorOptions& options)
      : name_(pipeline.name),
        options_(options),
        activity_(pipeline.activity),
        probe_(pipeline, connectors, activity_) {
    if (!options.alert_url) return;
    sender_.emplace(options, name_, pipeline.state_directory);
    judge_.emplace(sender_->left_firing(), options.alert_lag, options.words.for_command);
  }

  Status start() {
    if (options_.listen) {
      server_ = TRY(HttpServer::start(*options_.listen, routes()));
      const std::string& host = options_.listen->host;
      log_info(text("the status page is at http://{}:{}/",
                    host.contains(':') ? text("[{}]", host) : host, server_->port()));
    }
    ticker_ = std::jthread([this](const std::stop_token& ending) {
      const std::stop_callback wake(ending, [this] { wakeup_.notify(); });
      for (; !ending.stop_requested(); wakeup_.wait(kTick)) tick(/*caught_up=*/false);
    });
    return {};
  }

  // Has the last word, once the pipeline has ended.
  void finish(bool caught_up) {
    ticker_ = {};
    tick(caught_up);
  }

 private:
  [[nodiscard]] Snapshot snapshot() const {
    return take_snapshot(activity_->view(), probe_.read(), options_.words);
  }

  void tick(bool caught_up) {
    const Snapshot now = snapshot();
    history_.record(now, wall_micros());
    if (!judge_) return;
    for (const Alert& alert : judge_->judge(now, caught_up)) sender_->send(alert);
  }

  [[nodiscard]] Routes routes() const {
    const auto fixed = [](const char* body, const char* type) {
      return [=] { return Reply{body, text("text/{}; charset=utf-8", type)}; };
    };
    Routes routes{{"/", fixed(kPage, "html")},
                  {"/page.css", fixed(kStyle, "css")},
                  {"/page.js", fixed(kScript, "javascript")},
                  {"/healthz", fixed("alive\n", "plain")}};
    routes["/page.json"] = [this] {
      return Reply{page_data(snapshot(), history_, name_, options_).dump(), "application/json"};
    };
    routes["/metrics"] = [this] {
      return Reply{render_metrics(snapshot(), name_, options_.version),
                   "text/plain; version=0.0.4; charset=utf-8"};
    };
    routes["/readyz"] = [this] {
      const Snapshot now = snapshot();
      return Reply{.body = now.phase + '\n', .status = now.is_replicating() ? 200 : 503};
    };
    return routes;
  }

  const std::string name_;
  const MonitorOptions& options_;
  const std::shared_ptr<Activity> activity_;
  SourceProbe probe_;
  History history_;
  std::optional<AlertSender> sender_;
  std::optional<AlertJudge> judge_;
  Wakeup wakeup_;
  std::unique_ptr<HttpServer> server_;
  std::jthread ticker_;
};

}  // namespace

Status run_watched(PipelineOptions options, const Connectors& connectors,
                   const MonitorOptions& watching, const std::atomic<bool>& stop) {
  if (!watching.listen && !watching.alert_url) return run_pipeline(options, connectors, stop);
  options.activity = std::make_shared<Activity>();
  Monitor monitor(options, connectors, watching);
  TRY(monitor.start());
  Status status = run_pipeline(options, connectors, stop);
  if (!status) options.activity->stop(status.error());
  monitor.finish(status && !stop);
  return status;
}

}  // namespace tailrace::monitor
