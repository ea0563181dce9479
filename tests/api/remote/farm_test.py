"""A server and three hosts on loopback, killed and frozen under load.

Usage: farm_test.py BIN_DIRECTORY
"""

import base64
import collections
import itertools
import json
import queue
import signal
import sys
import threading
import time
import unittest

from programs import PATIENCE, ProgramTest

MACHINES = ["web-0", "web-1", "web-2"]
CLIENTS = 6
# A client that hears nothing for this long tries the next host.
CLIENT_TIMEOUT = 1


class Farm(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server, self.address = self.serve()
        self.mutex = threading.Lock()
        self.inboxes = collections.defaultdict(queue.Queue)
        self.replies = []  # Of (request id, machine asked, machine, items).
        self.carts = {}  # By request id.
        self.acknowledged = set()
        self.numbers = itertools.count()
        self.turns = itertools.count()
        self.listeners = []
        self.hosts = {}
        for machine in MACHINES:
            self.start_host(machine)

    def start_host(self, machine):
        host = self.start(
            "farm_example", self.address, machine, "grpc://127.0.0.1:0")
        self.assertTrue(host.stdout.readline().startswith("ready"))
        listener = threading.Thread(
            target=self.listen, args=(machine, host), daemon=True)
        listener.start()
        self.listeners.append(listener)
        self.hosts[machine] = host

    def listen(self, asked, host):
        for line in host.stdout:
            if not line.endswith("\n"):
                return
            request, outcome, machine, *items = line.split()
            with self.mutex:
                if outcome == "on":
                    self.replies.append((request, asked, machine[:-1], items))
                    self.acknowledged.add(request)
                self.inboxes[request].put(line)

    def send(self, machine, cart, request):
        """A request's item is `pin` if its id starts so, and else its id."""
        item = "pin" if request.startswith("pin") else request
        with self.mutex:
            self.carts[request] = cart
            try:
                self.hosts[machine].stdin.write(f"{cart} {request} {item}\n")
            except BrokenPipeError:
                pass
            return self.inboxes[request]

    def insist(self, cart, request, machines=MACHINES):
        """Sends it round the hosts, as a load balancer would, until done."""
        deadline = time.monotonic() + PATIENCE
        while request not in self.acknowledged and time.monotonic() < deadline:
            machine = machines[next(self.turns) % len(machines)]
            try:
                self.send(machine, cart, request).get(timeout=CLIENT_TIMEOUT)
            except queue.Empty:
                pass
            time.sleep(0.002)

    def shop(self, done):
        while not done.is_set():
            # A cart has 50 requests, and its host remembers 100 replies.
            n = next(self.numbers)
            request = f"pin{n}" if n % 200 == 8 else f"r{n}"
            self.insist(f"cart{n // 200}-{n % 4}", request)

    def make_progress(self):
        goal = len(self.acknowledged) + 40
        self.eventually(lambda: len(self.acknowledged) >= goal)

    def kill_host(self, machine):
        self.hosts[machine].kill()
        self.assertEqual(self.hosts[machine].wait(), -signal.SIGKILL)
        self.start_host(machine)

    def freeze_host(self, machine):
        """It wakes with a cart that others have changed, and a request."""
        cart = f"frozen-{machine}"
        self.insist(cart, f"before-{machine}", [machine])
        self.hosts[machine].send_signal(signal.SIGSTOP)
        self.send(machine, cart, f"stale-{machine}")
        others = [other for other in MACHINES if other != machine]
        self.insist(cart, f"meanwhile-{machine}", others)
        self.eventually(lambda: machine not in self.live_machines())
        self.hosts[machine].send_signal(signal.SIGCONT)
        self.insist(cart, f"stale-{machine}", [machine])

    def restart_server(self, how):
        self.server.send_signal(how)
        self.assertEqual(
            self.server.wait(), 0 if how == signal.SIGTERM else -how)
        self.server, _ = self.serve(self.address)

    def live_machines(self):
        lines = self.dormouse("owners", self.address, "--json").splitlines()
        return [owner["machine"] for owner in map(json.loads, lines)
                if owner["state"] == "live"]

    def stored_carts(self):
        lines = map(json.loads, self.dormouse("dump", "s").splitlines())
        return {line["keys"][0]:
                base64.b64decode(line["state"]).decode().split()
                for line in lines if line.get("type") == "cart"}

    def test_each_request_takes_effect_once(self):
        done = threading.Event()
        self.addCleanup(done.set)
        clients = [threading.Thread(target=self.shop, args=[done], daemon=True)
                   for _ in range(CLIENTS)]
        for client in clients:
            client.start()
        for mishap, victim in [(self.restart_server, signal.SIGKILL),
                               (self.kill_host, "web-0"),
                               (self.freeze_host, "web-1"),
                               (self.restart_server, signal.SIGTERM),
                               (self.kill_host, "web-2"),
                               (self.restart_server, signal.SIGKILL)]:
            self.make_progress()
            mishap(victim)
        self.make_progress()
        done.set()
        for client in clients:
            client.join()
        for host in self.hosts.values():
            host.stdin.close()
        for host in self.hosts.values():
            # One whose lease has just lapsed cannot save as it stops.
            self.assertIn(host.wait(), [0, 1])
        for listener in self.listeners:
            listener.join()
        self.server.terminate()
        self.assertEqual(self.server.wait(), 0)
        self.dormouse("verify", "s")

        self.assertEqual(self.acknowledged, set(self.carts))
        expected = collections.defaultdict(list)
        for request, cart in self.carts.items():
            expected[cart].append("pin" if request[:3] == "pin" else request)
        stored = self.stored_carts()
        self.assertEqual({cart: sorted(stored[cart]) for cart in stored},
                         {cart: sorted(expected[cart]) for cart in expected})
        # A stale host's save would have forked a cart's history.
        ran_on = collections.defaultdict(set)
        for request, _, machine, items in self.replies:
            cart = self.carts[request]
            self.assertEqual(items, stored[cart][:len(items)])
            self.assertTrue(request.startswith(items[-1]))
            ran_on[cart].add(machine)
        self.assertIn(set(MACHINES), ran_on.values(), "carts moved")
        self.assertTrue(any(asked != machine and "pin" in items
                            for _, asked, machine, items in self.replies),
                        "requests were forwarded")
        print(len(self.acknowledged), "requests")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
