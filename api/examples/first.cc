// Counts its own runs: the count is an instance's state, and outlives the process.
#include <iostream>

#include "dormouse/host.h"

struct Counter : dormouse::Workflow {
  std::string tally;
  dormouse::Bytes Save() const override { return tally; }
  void Restore(const dormouse::Bytes& state) override { tally = state.view(); }
  void OnRequest(dormouse::Context& context, const dormouse::Bytes& /*request*/) override {
    tally += '|';
    context.Reply("visit " + std::to_string(tally.size()));
  }
};

int main() {
  auto store = dormouse::Store::Open("first.dm").value();
  auto host = dormouse::Host::Start(store, {{"counter", dormouse::Factory<Counter>()}}).value();
  std::cout << host.Call({.key = "visits", .type = "counter"}).value().view() << '\n';
}
