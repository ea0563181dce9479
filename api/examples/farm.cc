// One host of a farm. Start a server, and then any number of these:
//
//   dormouse serve carts.dm
//   farm_example unix:carts.dm/socket web-1 unix:web-1.socket
//   farm_example unix:carts.dm/socket web-2 unix:web-2.socket
//
// Each line of input is a request: a cart, a request id and an item. Type them at any host. A cart
// follows its requests from host to host, until the item `pin` ties it to one; its requests are
// then forwarded there. A line that is given again gets its first reply.

#include <iostream>
#include <sstream>
#include <string>

#include "dormouse/host.h"
#include "dormouse/peers.h"
#include "dormouse/remote.h"
#include "dormouse/status_macros.h"

namespace {

using dormouse::Bytes;

class Cart final : public dormouse::Workflow {
 public:
  Bytes Save() const override { return items_; }
  void Restore(const Bytes& state) override { items_ = state.view(); }

  void OnRequest(dormouse::Context& context, const Bytes& item) override {
    if (item == "pin") context.SetAffinity(context.machine());
    items_ += ' ' + std::string(item.view());
    context.Reply("on " + context.machine() + ':' + items_);
  }

 private:
  std::string items_;
};

void Say(const std::string& request_id, const absl::StatusOr<Bytes>& reply) {
  if (reply.ok()) {
    std::cout << request_id << ' ' << reply->view() << '\n' << std::flush;
  } else {
    const auto error = dormouse::ErrorOf(reply.status());
    std::cout << request_id << " failed, " << (error ? NameOf(*error) : "thrown") << ": "
              << reply.status().message() << '\n'
              << std::flush;
  }
}

absl::Status Run(const std::string& server, const std::string& machine,
                 const std::string& address) {
  DM_ASSIGN_OR_RETURN(const auto credentials, dormouse::Credentials::FromEnvironment());
  DM_ASSIGN_OR_RETURN(auto store, dormouse::Store::Connect(server, {.credentials = credentials}));
  DM_ASSIGN_OR_RETURN(auto peers,
                      dormouse::ListenForPeers({.address = address, .credentials = credentials}));
  // The lease is short, so that the others soon take over from a host that is killed or frozen.
  const dormouse::LockSettings locks{.lock_renewal_period = absl::Milliseconds(500),
                                     .lock_grace = absl::Milliseconds(1500)};
  DM_ASSIGN_OR_RETURN(auto host,
                      dormouse::Host::Start(store, {{"cart", dormouse::Factory<Cart>()}},
                                            {.machine = machine, .peers = peers, .locks = locks}));
  Say("ready", Bytes("at " + peers->address()));
  for (std::string line; std::getline(std::cin, line);) {
    std::string cart;
    std::string id;
    std::string item;
    std::istringstream(line) >> cart >> id >> item;
    Say(id, host.Call({.key = cart, .type = "cart", .payload = item, .request_id = id}));
  }
  return host.Stop();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: farm_example SERVER_ADDRESS MACHINE OWN_ADDRESS\n";
    return 2;
  }
  const absl::Status status = Run(argv[1], argv[2], argv[3]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
