// Usage: simulate SEED           replays one seed, with the log of every process
//        simulate SEED SECONDS   tries seeds from that one on, and stops at the first that fails

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "base/json.h"
#include "base/text.h"
#include "simulation/scenario.h"

namespace tailrace::simulation {
namespace {

// A process of its own keeps each seed from the last one's state, and lets a crash be reported.
bool passes(std::uint64_t seed, Census& census) {
  const pid_t child = fork();
  if (child == 0) {
    constexpr rlimit kCpuSeconds{60, 60};
    setrlimit(RLIMIT_CPU, &kCpuSeconds);
    if (std::freopen("/dev/null", "w", stderr) != nullptr) run_scenario(seed, census);
    std::_Exit(0);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void print(const Census& census, std::uint64_t seeds) {
  const Json counts = Json()
                          .set("seeds", seeds)
                          .set("transactions", census.transactions)
                          .set("commits", census.commits)
                          .set("chunks", census.chunks)
                          .set("kills", census.kills)
                          .set("freezes", census.freezes)
                          .set("takeovers", census.takeovers)
                          .set("fenced", census.fenced)
                          .set("lost_replies", census.lost_replies)
                          .set("restores", census.restores)
                          .set("gaps", census.gaps)
                          .set("verifies", census.verifies)
                          .set("parked_by_hand", census.parked_by_hand)
                          .set("parked_by_error", census.parked_by_error)
                          .set("unparked", census.unparked)
                          .set("reloads", census.reloads);
  std::puts(counts.dump().c_str());
  std::fflush(stdout);
}

int search(const char* program, std::uint64_t first, std::chrono::seconds length) {
  void* shared =
      mmap(nullptr, sizeof(Census), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return 2;
  Census& census = *new (shared) Census();
  const Clock::time_point deadline = Clock::now() + length;
  std::uint64_t seed = first;
  do {
    if (!passes(seed, census)) {
      std::puts(text("seed {0} failed; to replay it: {1} {0}", seed, program).c_str());
      return 1;
    }
    ++seed;
  } while (Clock::now() < deadline);
  print(census, seed - first);
  return 0;
}

}  // namespace
}  // namespace tailrace::simulation

int main(int count, char** arguments) {
  using namespace tailrace;
  const auto seed = parse_number<std::uint64_t>(count > 1 ? arguments[1] : "");
  const auto seconds = parse_number<std::uint32_t>(count > 2 ? arguments[2] : "0");
  if (!seed || !seconds || count > 3) {
    std::fputs("Usage: simulate SEED [SECONDS]\n", stderr);
    return 2;
  }
  if (count == 3) return simulation::search(arguments[0], *seed, std::chrono::seconds(*seconds));
  simulation::Census census;
  simulation::run_scenario(*seed, census);
  simulation::print(census, 1);
  std::_Exit(0);
}
