// An order saga: a payment timeout, a message by key, and a child that ships.
//
//   saga_example shop --die-after-charging
//   saga_example shop
//
// Two orders are placed and one is paid. The first run is killed at the worst moment, when the card
// has been charged and nothing of that is saved. The second runs that step again, with the same
// idempotency key, so shop/charges ends up with one file.

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/time/clock.h"
#include "dormouse/host.h"
#include "dormouse/remote.h"
#include "dormouse/status_macros.h"

namespace {

using dormouse::Bytes;
using dormouse::Context;

constexpr absl::Duration kTimeToPay = absl::Minutes(30);

void Say(const std::string& line) { std::cout << line + '\n' << std::flush; }

// Stands for a payment service, which acts once for each idempotency key.
struct Gateway {
  void Charge(const std::string& idempotency_key, const std::string& order) const {
    const std::filesystem::path charge = charges / idempotency_key;
    if (std::filesystem::exists(charge)) return Say(order + ": already charged");
    if (!(std::ofstream(charge) << order << '\n' << std::flush)) {
      throw std::runtime_error("cannot write " + charge.string());
    }
    Say(order + ": charged");
    if (die_after_charging) std::raise(SIGKILL);
  }

  std::filesystem::path charges;
  bool die_after_charging;
};

// Each of these workflows has the order's key as its state.
class AboutAnOrder : public dormouse::Workflow {
 public:
  Bytes Save() const override { return order_; }
  void Restore(const Bytes& state) override { order_ = state.view(); }

 protected:
  std::string order_;
};

class Order final : public AboutAnOrder {
 public:
  explicit Order(const Gateway* gateway) : gateway_(gateway) {}

  void OnRequest(Context& context, const Bytes& request) override {
    order_ = request.view();
    context.Delay(kTimeToPay, "payment");
    context.Reply(order_ + ": placed");
  }

  void OnMessage(Context& context, const dormouse::Message& message) override {
    if (message.payload == "pay") {
      gateway_->Charge(context.idempotency_key(), order_);
      context.ClearTimer("payment");
      context.Spawn("shipment", order_);
    } else if (message.payload == "shipped") {
      Say(order_ + ": shipped");
      context.Complete();
    }
  }

  void OnTimer(Context& context, std::string_view /*name*/) override {
    Say(order_ + ": not paid in time");
    context.Complete(dormouse::ExecutionStatus::kCanceled);
  }

 private:
  const Gateway* gateway_;
};

class Shipment final : public AboutAnOrder {
 public:
  void OnStart(Context& context) override {
    context.Send({.key = order_, .payload = "shipped"});
    context.Complete();
  }
};

// The ids of the requests and of the message make all of this safe to repeat.
absl::Status Run(const std::filesystem::path& directory, const Gateway& gateway) {
  const auto clock = std::make_shared<dormouse::ManualClock>(absl::Now());  // To skip the wait.
  DM_ASSIGN_OR_RETURN(auto store, dormouse::Store::Open(directory / "orders.dm", {.clock = clock}));
  DM_ASSIGN_OR_RETURN(const auto server, dormouse::Server::Start(store));  // For the tools.
  DM_ASSIGN_OR_RETURN(auto host,
                      dormouse::Host::Start(store,
                                            {{"order", dormouse::Factory<Order>(&gateway)},
                                             {"shipment", dormouse::Factory<Shipment>()}},
                                            {.clock = clock}));
  DM_RETURN_IF_ERROR(host.CatchUp());  // With whatever the last run left.
  for (const char* order : {"order/1042", "order/1043"}) {
    DM_ASSIGN_OR_RETURN(
        const Bytes reply,
        host.Call({.key = order, .type = "order", .payload = order, .request_id = "place"}));
    Say(std::string(reply.view()));
  }
  DM_RETURN_IF_ERROR(
      store.Post({.key = "order/1042", .payload = "pay", .message_id = "payment-77"}).status());
  DM_RETURN_IF_ERROR(host.CatchUp());
  clock->Advance(kTimeToPay);
  DM_RETURN_IF_ERROR(host.CatchUp());
  return host.Stop();
}

}  // namespace

int main(int argc, char** argv) {
  const bool die = argc == 3 && std::string_view(argv[2]) == "--die-after-charging";
  if (argc != 2 && !die) {
    std::cerr << "usage: saga_example DIRECTORY [--die-after-charging]\n";
    return 2;
  }
  const std::filesystem::path directory = argv[1];
  const Gateway gateway{directory / "charges", die};
  std::error_code error;
  std::filesystem::create_directories(gateway.charges, error);
  const absl::Status status =
      error ? absl::InternalError(gateway.charges.string() + ": " + error.message())
            : Run(directory, gateway);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
