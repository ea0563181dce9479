"""Tests libdormouse.so from ctypes, in the current directory.

Usage: ctypes_test.py LIBRARY [UNITTEST_ARGUMENT...]
"""

import asyncio
import ctypes as c
import json
import pathlib
import re
import subprocess
import sys
import threading
import unittest
import uuid

PATH = sys.argv.pop(1)
LIBRARY = c.CDLL(PATH)
INCLUDE = pathlib.Path(__file__).resolve().parents[3] / "api/include"
HEADER = re.sub("//.*", "", (INCLUDE / "dormouse.h").read_text())
FOREVER = 2**63 - 1

# What the SONAME promises, spelt out so that renumbering the header fails.
CODES = dict(enumerate("""
    ok invalid too_large lease_expired already_exists not_found completed
    suspended wrong_host locked not_ready lock_lost key_not_found key_completed
    key_taken busy no_space outcome_unknown io_error in_use corrupt
    newer_format closed""".split())) | {100: "no_memory", 101: "internal"}


class Slice(c.Structure):
    _fields_ = [("data", c.c_void_p), ("size", c.c_size_t)]

    @classmethod
    def of(cls, data):
        return cls(c.cast(data, c.c_void_p), len(data))

    def read(self):
        return c.string_at(self.data, self.size)


class Value(c.Structure):
    _fields_ = [("kind", c.c_int32), ("integer", c.c_int64),
                ("real", c.c_double), ("bytes", Slice)]


class Instance(c.Structure):
    """Only its start, as a binding that is older than the library has."""
    _fields_ = [("id", c.c_uint8 * 16), ("fence", c.c_uint64),
                ("state", Slice), ("type", Slice)]


TYPES = {"dormouse_code": c.c_int32, "dormouse_slice": Slice,
         "dormouse_value": Value, "int": c.c_int, "int32_t": c.c_int32,
         "int64_t": c.c_int64, "size_t": c.c_size_t, "uint32_t": c.c_uint32,
         "uint64_t": c.c_uint64, "void": None}


def type_of(declaration):
    if "*" in declaration or "[" in declaration:
        return c.c_void_p
    return TYPES[declaration.split()[0]]


def bind():
    """Returns each function of the header, with its types set."""
    functions = {}
    for result, name, parameters in re.findall(
            r"^((?:const )?\w+\*?) (dormouse_\w+)\((.*?)\);", HEADER,
            re.MULTILINE | re.DOTALL):
        function = functions[name] = getattr(LIBRARY, name)
        function.restype = type_of(result)
        function.argtypes = [
            type_of(one) for one in parameters.split(",") if one != "void"]
    return functions


FUNCTIONS = bind()


class Refusal(Exception):
    pass


def call(name, *arguments):
    message = c.c_char_p()
    code = FUNCTIONS["dormouse_" + name](*arguments, c.byref(message))
    if code != 0:
        text = message.value.decode()
        LIBRARY.dormouse_free(message)
        raise Refusal(f"{CODES[code]}: {text}")


class Interface(unittest.TestCase):
    def test_the_header_is_all_that_is_exported(self):
        symbols = subprocess.check_output(
            ["nm", "--dynamic", "--defined-only", "--just-symbols", PATH],
            text=True).split()
        self.assertCountEqual(
            symbols,
            ["DORMOUSE_0"] + [name + "@@DORMOUSE_0" for name in FUNCTIONS])

    def test_it_has_a_soname(self):
        self.assertIn(b"[libdormouse.so.0]",
                      subprocess.check_output(["readelf", "-d", PATH]))

    def test_each_error_has_its_number_for_good(self):
        errors = re.findall(r'X\(k\w+, "(\w+)"',
                            (INCLUDE / "dormouse/errors.h").read_text())
        self.assertCountEqual(errors + ["ok", "no_memory", "internal"],
                              CODES.values())
        for code in range(-1, 200):
            name = c.cast(LIBRARY.dormouse_code_name(code), c.c_char_p).value
            self.assertEqual(name and name.decode(), CODES.get(code))
        for code, name in CODES.items():
            self.assertRegex(HEADER, rf"DORMOUSE_{name.upper()} = {code}\b")

    def test_every_function_survives_nulls(self):
        for name, function in FUNCTIONS.items():
            with self.subTest(name):
                result = function(*(kind() for kind in function.argtypes))
                if f"dormouse_code {name}(" in HEADER:
                    self.assertEqual(CODES[result], "invalid")


class Hosting(unittest.TestCase):
    def make(self, kind, name, *arguments):
        """Makes a call that yields a handle, which is freed after the test."""
        handle = c.c_void_p()
        call(name, *arguments, c.byref(handle))
        self.addCleanup(FUNCTIONS[f"dormouse_{kind}_free"], handle)
        return handle

    def setUp(self):
        self.store = self.make("store", "open", self.id().encode(), None)
        self.owner = self.make("owner", "register", self.store,
                               b'{"machine":"py","types":["order"]}')
        self.changes = self.make("changes", "changes_new")
        self.uuid = uuid.uuid4()
        self.lock = self.make("lock", "create", self.owner, self.uuid.bytes,
                              Slice.of(b"order"), 0, 0)

    def ask(self, **command):
        reply = c.c_char_p()
        call("json", self.store, json.dumps(command).encode(), c.byref(reply))
        answer = json.loads(reply.value)
        LIBRARY.dormouse_free(reply)
        return answer

    def unload(self, state):
        LIBRARY.dormouse_changes_state(self.changes, Slice.of(state))
        LIBRARY.dormouse_changes_unlock(self.changes)
        call("save", self.lock, self.changes)

    def test_python_and_json_agree(self):
        LIBRARY.dormouse_changes_property(self.changes, Slice.of(b"total"),
                                          Value(kind=3, real=9.5))
        self.unload(b"\0\xff")
        got = self.ask(op="get", id=str(self.uuid))
        self.assertEqual((got["state"], got["properties"]),
                         ("AP8=", {"total": 9.5}))

    def test_asyncio_hears_of_work(self):
        self.unload(bytes(range(256)))
        claim = self.make("pending", "claim_async", self.owner, 1, FOREVER)
        call("watch", self.store, claim, 42)
        tags, count, lock = (c.c_uint64 * 8)(), c.c_size_t(), c.c_void_p()

        async def serve():
            readable = asyncio.Event()
            asyncio.get_running_loop().add_reader(
                LIBRARY.dormouse_descriptor(self.store), readable.set)
            self.ask(op="post", id=str(self.uuid), payload="")
            await asyncio.wait_for(readable.wait(), 60)

        asyncio.run(serve())
        call("poll", self.store, len(tags), tags, c.byref(count))
        self.assertEqual(tags[:count.value], [42])
        call("await_claim", claim, 1, c.byref(lock), c.byref(count))
        self.addCleanup(LIBRARY.dormouse_lock_free, lock)
        woken = Instance.from_address(LIBRARY.dormouse_lock_instance(lock))
        self.assertEqual(uuid.UUID(bytes=bytes(woken.id)), self.uuid)
        self.assertEqual(woken.state.read(), bytes(range(256)))
        self.assertEqual(woken.type.read(), b"order")

    def test_closing_ends_a_wait_on_another_thread(self):
        closer = threading.Thread(target=call, args=("close", self.store))
        closer.start()
        with self.assertRaisesRegex(Refusal, "^closed"):
            call("wait_runnable", self.owner, FOREVER, c.byref(c.c_int32()))
        closer.join()

    def test_no_exception_escapes(self):
        # More than the address space, so nothing is allocated or read.
        vast = Slice(Slice.of(b"x").data, 2**61)
        with self.assertRaisesRegex(Refusal, "^no_memory"):
            call("post", self.store, self.uuid.bytes, Slice(), vast, Slice(),
                 0, None)
        LIBRARY.dormouse_changes_state(self.changes, vast)
        with self.assertRaisesRegex(Refusal, "^no_memory"):
            call("save", self.lock, self.changes)
        LIBRARY.dormouse_changes_reset(self.changes)
        self.unload(b"still working")

    def test_the_json_call_backs_up(self):
        self.unload(b"state")
        first = self.ask(op="backup", directory="backups")
        second = self.ask(op="backup", directory="backups", keep=1)
        self.assertGreater(second["number"], first["number"])
        self.assertGreater(second["bytes"], 0)
        with self.assertRaisesRegex(Refusal, "^invalid.*keep"):
            self.ask(op="backup", directory="backups", keep=0)


if __name__ == "__main__":
    unittest.main()
