"""docs/recipes.md. Its Spark recipe is in check_spark.py, and systemd's in check_cgroups.py."""

import http.server
import os
import threading

import pytest

from harness import sprof, tool
from recipes import RECIPES, run_recipe, write_fleet, write_profile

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
