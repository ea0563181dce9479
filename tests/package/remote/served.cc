#include <iostream>

#include "dormouse/remote.h"

int main() {
  auto store = dormouse::Store::Open("served.dm").value();
  const auto server = dormouse::Server::Start(store).value();
  std::cout << dormouse::Store::Connect(server.address()).value().Count().value() << " instances\n";
}
