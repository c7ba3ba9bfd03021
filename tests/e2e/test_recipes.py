"""docs/recipes.md. Its Spark recipe is in check_spark.py."""

import http.server
import os
import re
import shlex
import subprocess
import threading

import pytest

from harness import SPROF, sprof, tool, wait_for
from recipes import RECIPES, run_recipe, write_fleet, write_profile
from stream import Stream

JQ_RECIPES = [heading for heading, blocks in RECIPES.items() if "jq " in blocks.get("sh", "")]


@pytest.mark.parametrize("heading", JQ_RECIPES)
def test_jq(heading, tmp_path):
    tool("jq")
    write_profile(tmp_path)
    assert run_recipe(heading, tmp_path) == RECIPES[heading]["text"]


def test_duckdb(tmp_path):
    tool("duckdb")
    write_fleet(tmp_path)
    heading = "Hottest functions by service and hour, in DuckDB"
    assert run_recipe(heading, tmp_path, TZ="Asia/Tokyo") == RECIPES[heading]["text"]


def test_the_command_line_of_the_systemd_unit(tmp_path, spawn):
    unit = RECIPES["Recording under systemd"]["ini"].replace("\\\n", " ")
    line = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    as_systemd = {"%i": "web", "%%": "%", "$$": "$", "/usr/local/bin/sprof": str(SPROF)}
    line = re.sub("|".join(map(re.escape, as_systemd)), lambda found: as_systemd[found[0]], line)

    service = spawn("yes", stdout=subprocess.DEVNULL)
    systemctl = tmp_path / "systemctl"
    systemctl.write_text(f"#!/bin/sh\necho {service.pid}\n")
    systemctl.chmod(0o755)
    recorder = spawn(*shlex.split(line), env={"PATH": tmp_path, "STATE_DIRECTORY": tmp_path})
    wait_for(lambda: len(os.listdir(f"/proc/{recorder.pid}/task")) > 2)
    recorder.terminate()
    assert recorder.wait() == 0
    [path] = tmp_path.glob("web-????????-??????.jsonl.gz")
    meta = Stream.load(path).meta
    assert (meta["pid"], meta["mode"], meta["labels"]) == (service.pid, "cpu", {"service": "web"})


def test_the_request_for_pyroscope(tmp_path):
    tool("curl")
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    write_profile(tmp_path)
    pprof = tmp_path / "web-20260301-095930.pb.gz"
    sprof("convert", "-o", pprof, tmp_path / "profile.jsonl")
    os.utime(pprof, (1000, 1000))
    body = pprof.read_bytes()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        run_recipe("Sending pprof files to Pyroscope", tmp_path, no_proxy="127.0.0.1",
                   PYROSCOPE=f"http://127.0.0.1:{server.server_port}")
    assert requests == [("/ingest?name=web&format=pprof&from=940&until=1000", body)]
    assert not pprof.exists()
