"""What the tests that run real processes share."""

import os
import subprocess
import sys
import tempfile
import time
import unittest

BIN = os.path.abspath(sys.argv[1])
TOKEN = "a-token-for-these-tests"
# Far longer than anything needs.
PATIENCE = 120


class ProgramTest(unittest.TestCase):
    """Runs programs in a scratch directory, and kills those that are left."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.home = scratch.name

    def start(self, program, *arguments):
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith("DORMOUSE_")}
        environment["DORMOUSE_TOKEN"] = TOKEN
        for sanitizer in "ASAN", "UBSAN":  # Not to be taken for our own 1.
            environment.setdefault(f"{sanitizer}_OPTIONS", "exitcode=66")
        process = subprocess.Popen(
            [f"{BIN}/{program}", *arguments], cwd=self.home, text=True,
            env=environment, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(self.end, process)
        return process

    @staticmethod
    def end(process):
        process.kill()
        process.wait()
        process.stdout.close()
        try:
            process.stdin.close()
        except BrokenPipeError:
            pass

    def dormouse(self, *arguments):
        process = self.start("dormouse", *arguments)
        output = process.stdout.read()
        self.assertEqual(process.wait(), 0, arguments)
        return output

    def serve(self, address="grpc://127.0.0.1:0", *options):
        """Returns the server of the store `s`, and its address on TCP."""
        # A connection of some other process may have the port for a moment.
        for _ in range(PATIENCE):
            server = self.start(
                "dormouse", "serve", "s", "--listen", address, *options)
            line = server.stdout.readline()
            if line:
                return server, line.split()[-1]
            self.assertEqual(server.wait(), 3)
            time.sleep(1)
        self.fail(f"{address} stays in use")

    def eventually(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
