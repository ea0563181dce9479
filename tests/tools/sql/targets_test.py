"""Has other programs read each format of export, and compares every value.

SQLite's file is compared with what was saved, and the rest with that file.
Usage: targets_test.py DORMOUSE
"""

import base64
import csv
import glob
import hashlib
import json
import os
import re
import sqlite3
import struct
import subprocess
import sys
import tempfile
import time
import unittest
import uuid

import sqlfluff.core

PROGRAM = os.path.abspath(sys.argv.pop(1))
MARK = "\ufffdbase64:"
TEXTS = [
    "plain", "it's \"so\"", "a\0b", "a\r\nGO\r\nb\n", "$(x) :x `x`", "\\",
    "a\\\nb", "\n\\.\n\\echo x", "\\N", "NULL", "=1+1", "-2", "'x", "\t@x",
    "007", "Zoë 🐭", "\x1b\x1a", "'); DROP TABLE KeysTable; --",
    MARK + "//4=", "é\0" * 300,
]
# Each time, and what SQL Server's datetime makes of it.
TIMES = {
    "0001-01-01 00:00:00.000000Z": "1753-01-01T00:00:00.000",
    "1000-06-15 01:02:03.000004Z": "1753-01-01T00:00:00.000",
    "1969-12-31 23:59:59.001000Z": "1969-12-31T23:59:59.003",
    "2030-02-01 00:00:00.997000Z": "2030-02-01T00:00:00.997",
    "2030-02-01 00:00:00.003001Z": "2030-02-01T00:00:00.007",
    "2262-12-31 23:59:59.997001Z": "2263-01-01T00:00:00.000",
    "9999-12-31 23:59:59.999999Z": "9999-12-31T23:59:59.997",
}
NOW = "2030-01-01 00:00:00.000000Z"
REALS = [0.1, -0.0, 1.0, 1.7976931348623157e308, 5e-324]
VIEWS = ["Instances", "ServiceDeployments", "InstancePromotedProperties"]
MANY = 1001  # More rows than one INSERT can have.


def encoded(data):
    return base64.b64encode(data).decode()


def guid(name):
    if name.startswith(MARK):
        data = base64.b64decode(name[len(MARK):])
    else:
        data = name.encode("utf-16-le")
    return str(uuid.UUID(bytes_le=hashlib.md5(data).digest()))


def exact(value):
    """Tells 1 from 1.0, and 0.0 from -0.0."""
    return struct.pack("d", value).hex() if type(value) is float else value


def literal(text):
    """The value of one in Transact-SQL."""
    if cast := re.fullmatch(r"CAST\((.*) AS (\w+)(\(\w+\))?\)", text):
        value = literal(cast[1])
        return value.decode("utf-16-le") if cast[2] == "nvarchar" else value
    if quoted := re.fullmatch(r"N?'((?:[^']|'')*)'", text):
        return quoted[1].replace("''", "'")
    if text.startswith("0x"):
        return bytes.fromhex(text[2:])
    return None if text == "NULL" else float(text) if "e" in text else int(text)


def literals(text):
    return [literal(item.strip()) for item in re.findall(r"(?:'[^']*'|[^,'])+", text)]


def cases():
    for number, text in enumerate(TEXTS):
        yield (str(uuid.UUID(int=number + 1)), text,
               list(TIMES)[number % len(TIMES)], REALS[number % len(REALS)])


def operations():
    yield {"op": "register", "owner": "o", "machine": "m", "types": []}
    for id, text, due, real in cases():
        data = encoded(text.encode())
        yield {"op": "create", "owner": "o", "lock": id, "id": id, "type": text}
        yield {
            "op": "save", "lock": id, "state": data, "version": text,
            "set_timers": {text: due}, "add_keys": [text],
            "key_values": {text: data}, "bookmarks": [text], "suspend": text,
            "metadata": {text: data, "sql:Change:" + "7".zfill(19): data,
                         "sql:Deployment:SiteName": encoded(b"Site")},
            "properties": {
                "P.Value1": text, "P.Value2": -2**63, "P.Value3": real,
                "P.Value4": {"time": due}, "P.Value33": {"bytes": data},
                "empty": "", "yes": True, "sql:LastMachineRunOn": text,
                "sql:ServiceDeploymentId": 3},
            "send": [{"id": id, "payload": data, "message_id": text},
                     {"key": "early", "payload": ""},
                     {"id": str(uuid.UUID(int=999)), "payload": data}],
            "unlock": True}
    yield {"op": "create", "owner": "o", "lock": "l", "type": "t",
           "id": str(uuid.UUID(int=100))}
    yield {"op": "save", "lock": "l", "bookmarks": ["b"] * MANY}


class TargetsTest(unittest.TestCase):
    maxDiff = 2000

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        os.chdir(scratch.name)
        answers = subprocess.check_output(
            [PROGRAM, "batch", "store", "--manual-clock", NOW], text=True,
            input="".join(json.dumps(op) + "\n" for op in operations()))
        for line in answers.splitlines():
            assert json.loads(line)["ok"], line
        for name in "sqlite", "postgres", "sqlserver", "csv":
            subprocess.check_output(
                [PROGRAM, "export", "store", "--format", name, "--out", name])
        cls.sqlite = sqlite3.connect("sqlite")
        cls.addClassCleanup(cls.sqlite.close)
        cls.tables = [name for name, in cls.sqlite.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table'")]

    def columns(self, table):
        return [(name, type.lower()) for _, name, type, *_ in self.sqlite.execute(
            f"PRAGMA table_info({table})")]

    def compare(self, table, rows, convert):
        """`convert(type, value)` says what a value in SQLite should become."""
        types = [type for _, type in self.columns(table)]
        expected = [
            [None if value is None else convert(type, value)
             for type, value in zip(types, row)]
            for row in self.rows(table)]
        if table == "SqlWorkflowInstanceStoreVersionTable":
            rows = [row[:4] for row in rows]
        self.assertEqual(*(sorted(repr([exact(value) for value in row])
                                  for row in side)
                           for side in (rows, expected)), table)

    def rows(self, table):
        # Each export has its own time there.
        columns = "Major, Minor, Build, Revision" if "Version" in table else "*"
        return self.sqlite.execute(f"SELECT {columns} FROM {table}")

    def test_sqlite_has_what_was_saved(self):
        self.assertEqual(
            self.sqlite.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
        for number, (id, text, due, real) in enumerate(cases(), 1):
            data = text.encode()
            marks = "[" + text + ": ]\r\n"
            if text.startswith(MARK):
                marks = MARK + encoded(b"[\xff\xfe: ]\r\n")

            def check(query, *expected):
                rows = self.sqlite.execute(query, {"id": id.upper(), "n": number})
                self.assertEqual(repr(rows.fetchall()), repr(list(expected)))

            identity, = self.sqlite.execute(
                "SELECT SurrogateIdentityId FROM DefinitionIdentityTable "
                "WHERE DefinitionIdentityHash = ?", [guid(text)]).fetchone()
            check("SELECT * FROM InstancesTable WHERE Id = :id",
                  (id, number, None, None, data, None, None, None, 0, 0, 1, due,
                   NOW, NOW, guid(text), 3, None, text, marks, text[:450],
                   "Idle", 1, 1, 0, 0, identity))
            check("SELECT * FROM Instances WHERE InstanceId = :id",
                  (id, due, NOW, NOW, 3, None, text, marks, None, text[:450],
                   "Idle", 1, 1, 0, 0, None, None, data, None, text, *[None] * 5))
            check("SELECT * FROM KeysTable WHERE SurrogateInstanceId = :n",
                  (guid(text), number, number, 0, data, 1))
            check("SELECT * FROM InstanceMetadataChangesTable "
                  "WHERE SurrogateInstanceId = :n", (number, 7, 0, data))
            check("SELECT * FROM InstancePromotedProperties WHERE InstanceId = :id",
                  (id, 0, "P", text, -2**63, real, due, *[None] * 28, data,
                   *[None] * 31))
            check("SELECT * FROM DormouseInstances WHERE InstanceId = :id",
                  (id, text, text, "idle", 1, 1, text, 0, None, 0, None, None,
                   due, 1, None, None, None, None, NOW, NOW))
            check("SELECT * FROM DormouseTimers WHERE InstanceId = :id",
                  (id, text, due))
            check("SELECT * FROM DormouseKeys WHERE InstanceId = :id",
                  (id, text, guid(text), 0, data))
            check("SELECT ToId, ToKey, MessageId, Arrived, Payload "
                  "FROM DormouseMessages WHERE InstanceId = :id",
                  (id, None, text, NOW, data))

    def start_postgres(self):
        """Returns the command for psql. It listens only in a new directory."""
        programs = os.path.dirname(
            sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))[-1])
        # The path of a socket must be short, and the server refuses to be root.
        home = tempfile.TemporaryDirectory(dir="/tmp")
        self.addCleanup(home.cleanup)
        run = {"cwd": home.name, "env": {}, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            os.chown(home.name, 65534, 65534)
            run.update(user=65534, group=65534, extra_groups=[])
        subprocess.check_call(
            [f"{programs}/initdb", "--no-sync", "--auth=trust", "--username=test",
             "--encoding=UTF8", "--locale=C", "data"], **run)
        server = subprocess.Popen(
            [f"{programs}/postgres", "-D", "data", "-F", "-k", home.name, "-h", "",
             "-c", "log_min_messages=fatal"], **run)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        where = ["--quiet", "--host", home.name, "--username=test", "--dbname=postgres"]
        deadline = time.monotonic() + 120
        while subprocess.call([f"{programs}/pg_isready", *where], env={}) != 0:
            self.assertTrue(server.poll() is None and time.monotonic() < deadline)
            time.sleep(0.05)
        return [f"{programs}/psql", "--no-psqlrc", "--no-align", "--tuples-only", *where]

    def test_postgres_loads_the_same_values(self):
        psql = self.start_postgres()
        env = {"PGTZ": "XXX-14", "PGDATESTYLE": "SQL, DMY", "PGCLIENTENCODING": "LATIN1"}
        self.assertEqual(subprocess.check_output([*psql, "--file=postgres"], env=env), b"")

        def select(name, type):
            if type.startswith("datetime"):
                return f"to_char({name} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.USZ')"
            return f"encode(float8send({name}), 'hex')" if "float" in type else name

        def convert(type, value):
            if isinstance(value, bytes):
                return "\\x" + value.hex()
            if "float" in type:
                return struct.pack(">d", value).hex()
            if isinstance(value, str) and "\0" in value:
                length = re.search(r"\d+", type)
                return (MARK + encoded(value.encode()))[:length and int(length[0])]
            return str(value) if "variant" in type else value

        names = self.tables + VIEWS
        queries = "".join(
            "SELECT coalesce(jsonb_agg(jsonb_build_array({})), '[]') FROM {};\n".format(
                ", ".join(select(*column) for column in self.columns(name)), name)
            for name in names)
        answers = subprocess.check_output(psql, input=queries.encode(), env={})
        for name, answer in zip(names, answers.splitlines(), strict=True):
            self.compare(name, json.loads(answer), convert)

    def test_csv_has_the_same_values(self):
        def convert(_, value):
            if isinstance(value, bytes):
                return "0x" + value.hex()
            if not isinstance(value, str):
                return str(value)
            if "\0" in value:
                return MARK + encoded(value.encode())
            return "'" + value if re.match(r"['\t\r]|\s*[-=+@]", value) else value or None

        self.assertEqual(len(os.listdir("csv")), len(self.tables + VIEWS))
        for name in self.tables + VIEWS:
            with open(f"csv/{name}.csv", newline="", encoding="utf-8") as file:
                header, *rows = csv.reader(file, strict=True)
            self.assertEqual(header, [name for name, _ in self.columns(name)])
            self.compare(name, [[field or None for field in row] for row in rows], convert)

    def test_the_sql_server_script_parses_and_has_the_same_values(self):
        with open("sqlserver", encoding="ascii", newline="") as file:
            script = file.read()
        self.assertNotRegex(script, r"[$\\]|[^\n -~]")
        rows = {name: [] for name in self.tables}
        sample = ""
        for batch in script.split("\nGO\n")[:-1]:
            lines = batch.splitlines()
            insert = re.search(r"^INSERT INTO \S*\[(\w+)\] ", batch, re.M)
            tuples = [line for line in lines if line.startswith("(")]
            self.assertLessEqual(len(tuples), 1000)
            for line in tuples:
                rows[insert[1]].append(literals(line[1:-2]))
            # The parser is slow, and `literals` is as strict about the rest.
            skipped = set(tuples[1:-1])
            kept = [line for line in lines if line not in skipped]
            sample += "\n".join(kept) + "\nGO\n"
        # Debian's sqlfluff is too old to know binary literals.
        sample = re.sub(r"\b0x[0-9a-f]*\b", "0", sample)
        parsed = sqlfluff.core.Linter(config=sqlfluff.core.FluffConfig(
            overrides={"dialect": "tsql", "templater": "raw",
                       "large_file_skip_byte_limit": 0})).parse_string(sample)
        self.assertEqual([fault.desc() for fault in parsed.violations], [])
        self.assertEqual(
            len(list(parsed.tree.recursive_crawl("create_table_statement"))),
            len(self.tables))

        def convert(type, value):
            if type == "datetime":
                return TIMES.get(value, value.replace(" ", "T")[:23])
            is_time = isinstance(value, str) and re.match(r"\d{4}-..-.. ", value)
            return value.replace(" ", "T") if is_time else value

        for name in self.tables:
            self.compare(name, rows[name], convert)


if __name__ == "__main__":
    unittest.main()
