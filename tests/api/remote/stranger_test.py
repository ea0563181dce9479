"""A client made by gRPC's own tools from dormouse.proto alone.

Usage: stranger_test.py BIN_DIRECTORY PROJECT_DIRECTORY
"""

import importlib
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import uuid

import grpc
from google.protobuf import descriptor_pb2, timestamp_pb2, wrappers_pb2

from programs import PATIENCE, TOKEN, ProgramTest

PROJECT = sys.argv[2]
HEADERS = [("authorization", f"Bearer {TOKEN}")]
ID = uuid.UUID("6f1c0a52-9d3e-4b7a-8c41-2e5f7b9d0a13")


def setUpModule():
    global pb, rpc, STUBS
    folder = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(folder.cleanup)
    STUBS = folder.name
    subprocess.check_call(
        ["protoc", f"--python_out={STUBS}", f"--grpc_out={STUBS}",
         f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}",
         "dormouse.proto"], cwd=f"{PROJECT}/api/remote")
    sys.path.insert(0, STUBS)
    pb = importlib.import_module("dormouse_pb2")
    rpc = importlib.import_module("dormouse_pb2_grpc")


def field(number, data):
    """A short field of text, for the services that have no stubs here."""
    return bytes([number << 3 | 2, len(data)]) + data


def fields(message):
    """Its fields, by number."""
    parsed = wrappers_pb2.BoolValue.FromString(message)
    return {item.field_number: item.data for item in parsed.UnknownFields()}


class Stranger(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server, address = self.serve(
            "grpc://127.0.0.1:0", "--max-request-bytes", "100000")
        self.channel = grpc.insecure_channel(
            address.removeprefix("grpc://"), [("grpc.enable_http_proxy", 0)])
        self.addCleanup(self.channel.close)
        self.store = rpc.StoreStub(self.channel)

    def run_call(self, **command):
        return self.store.Run(
            pb.Call(**command), metadata=HEADERS, timeout=PATIENCE)

    def register(self):
        options = {"machine": "py", "types": ["order"],
                   "lock_grace": {"seconds": 3600}}
        return self.run_call(register={"options": options}).owner

    def create(self, owner):
        grant = self.run_call(create={
            "owner": owner,
            "instance": {"id": ID.bytes, "type": "order"}}).grant
        return {"owner": owner, "id": grant.id, "fence": grant.fence}

    def assert_status(self, code, call):
        with self.assertRaises(grpc.RpcError) as caught:
            call()
        self.assertEqual(caught.exception.code(), code)

    def test_saves_and_loads(self):
        owner = self.register()
        lock = self.create(owner)
        due = timestamp_pb2.Timestamp(seconds=1_000_000_000, nanos=5000)
        save = {"lock": lock, "request": 1, "changes": {
            "state": b"\0\xffstate", "add_keys": [b"order/1042"],
            "set_timers": {"pay": due}, "unlock": True,
            "metadata": [{"name": "m", "value": b""}],
            "properties": [{"name": "debt", "value": {"integer": -3}}]}}
        for _ in range(2):
            self.assertTrue(self.run_call(save=save).HasField("done"))
        self.assertEqual(
            self.run_call(save={"lock": lock}).failure.error, "lock_lost")

        grant = self.run_call(
            load_by_key={"owner": owner, "key": b"order/1042"}).grant
        self.assertEqual(uuid.UUID(bytes=grant.id), ID)
        self.assertEqual(grant.state, b"\0\xffstate")
        self.assertEqual(grant.timers["pay"].ToMicroseconds(), 10**15 + 5)
        self.assertEqual(dict(grant.metadata), {"m": b""})
        self.assertEqual(grant.properties["debt"].integer, -3)
        self.assertEqual(list(grant.reasons), [pb.REASON_TIMER])
        self.assertGreater(grant.fence, lock["fence"])
        self.assertIn(str(ID), self.dormouse("show", "s", "order/1042"))

        self.run_call(rejoin={"owner": owner, "held": [1, grant.fence]})
        self.assertEqual(self.run_call(stats={}).stats.locked, 1)
        self.assertEqual(len(self.run_call(list={}).listing.instances), 1)
        self.assertEqual(
            self.run_call(list={"paging": {"limit": 0}}).failure.error,
            "invalid")

    def test_a_pipeline_answers_each_call_even_a_bad_one(self):
        lock = self.create(self.register())
        calls = [pb.Call(tag=n, save={
            "lock": lock, "changes": {"state": b"%d" % n}}) for n in range(50)]
        calls += [
            pb.Call(tag=50, get={"id": b"short"}),
            pb.Call(tag=51, post={"message": {"payload": bytes(100_001)}}),
            pb.Call(tag=52, get={"id": ID.bytes})]
        greeting, *rest = self.store.Pipeline(
            iter([pb.Calls(calls=calls[:10]), pb.Calls(calls=calls[10:])]),
            metadata=HEADERS, timeout=PATIENCE)
        self.assertEqual(greeting.max_request_bytes, 100_000)
        answers = {answer.tag: answer
                   for batch in [greeting, *rest] for answer in batch.answers}
        self.assertTrue(all(answers[n].HasField("done") for n in range(50)))
        self.assertEqual(answers[50].failure.message,
                         b"id must be the 16 bytes of a UUID")
        self.assertEqual(answers[51].failure.error, "too_large")
        self.assertEqual(answers[52].instance.state, b"49")

    def test_what_is_not_a_call_gets_a_status(self):
        run = self.channel.unary_unary("/dormouse.v1.Store/Run")
        for code, message, headers in [
                (grpc.StatusCode.UNAUTHENTICATED, b"", []),
                (grpc.StatusCode.INVALID_ARGUMENT, b"\xff", HEADERS),
                (grpc.StatusCode.RESOURCE_EXHAUSTED, bytes(10**6), HEADERS)]:
            self.assert_status(code, lambda: run(message, metadata=headers))
        self.assertNotEqual(self.register(), 0)

    def test_health_and_a_wait_end_with_sigterm(self):
        check = self.channel.unary_unary("/grpc.health.v1.Health/Check")
        serving, not_serving = b"\x08\x01", b"\x08\x02"
        for request in b"", field(1, b"dormouse.v1.Store"):
            self.assertEqual(check(request, metadata=HEADERS), serving)
        self.assert_status(grpc.StatusCode.NOT_FOUND,
                           lambda: check(field(1, b"x"), metadata=HEADERS))
        watch = self.channel.unary_stream("/grpc.health.v1.Health/Watch")(
            b"", metadata=HEADERS, timeout=PATIENCE)
        self.assertEqual(next(watch), serving)

        outgoing = queue.Queue()
        self.addCleanup(outgoing.put, None)
        answers = self.store.Pipeline(
            iter(outgoing.get, None), metadata=HEADERS, timeout=PATIENCE)
        next(answers)
        wait = {"owner": self.register(), "wait": {"seconds": 3600}}
        outgoing.put(pb.Calls(calls=[
            {"tag": 1, "wait_runnable": wait}, {"tag": 2, "count": {}}]))
        self.assertEqual(next(answers).answers[0].tag, 2)
        self.server.terminate()
        self.assertEqual(list(watch), [not_serving])
        self.assert_status(grpc.StatusCode.ABORTED, lambda: next(answers))
        self.assertEqual(self.server.wait(), 0)

    def test_reflection_gives_the_proto(self):
        reflect = self.channel.stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
        requests = [field(7, b""), field(4, b"dormouse.v1.Store.Run"),
                    field(3, b"google/protobuf/duration.proto"),
                    field(4, b"dormouse.v1.Stor")]
        services, ours, imported, absent = map(fields, reflect(
            iter(requests), metadata=HEADERS, timeout=PATIENCE))
        self.assertEqual(services[6], field(1, field(1, b"dormouse.v1.Store")))
        files = descriptor_pb2.FileDescriptorSet.FromString(ours[4]).file
        self.assertEqual([file.name for file in files],
                         ["dormouse.proto", *files[0].dependency])
        self.assertEqual({message.name for message in files[0].message_type},
                         set(pb.DESCRIPTOR.message_types_by_name))
        self.assertIn(b"Duration", imported[4])
        self.assertIn(7, absent)

    def test_the_manuals_client_runs(self):
        with open(f"{PROJECT}/docs/server.md") as page:
            code = re.search(r"```python\n(.*?)```", page.read(), re.S)[1]
        os.symlink("s", f"{self.home}/orders.dm")
        printed = subprocess.check_output(
            [sys.executable, "-B", "-c", code], cwd=self.home,
            env={"PYTHONPATH": STUBS})
        self.assertEqual(printed, b"b'awaiting payment'\n")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
