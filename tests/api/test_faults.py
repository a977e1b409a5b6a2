"""The fault trials, in a quick form. `python -m benchmarks.faults` runs them at full size."""

import json
import os
import random
import resource
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, cycle, islice, repeat, takewhile
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests import dicoms, servers
from tests.api import hostile, load
from tests.api.calling import chained, connection, metric, picture, problem, read_reply
from tests.databases import Postgres
from tests.servers import Server, serve, wait_for
from tests.toys import head

FULL = bool(os.environ.get("FULL_FAULT_TRIALS"))
IMAGE = load.post(picture())


def memory_mb(server, field="VmRSS"):
    """Of the server and any child. VmHWM is the peak."""
    parent = psutil.Process(server.process.pid)
    texts = [Path(f"/proc/{p.pid}/status").read_text() for p in [parent, *parent.children(True)]]
    return sum(int(text.partition(f"{field}:")[2].split()[0]) for text in texts) / 1024


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def answered(replies):
    return {json.loads(reply.body)["id"] for reply in replies if reply.status == 200}


def test_bombs_are_refused_quickly_and_in_little_memory(tmp_path, toy_models):
    with serve(tmp_path, toy_models) as server:
        load.send(server.port, map(load.post, hostile.originals()), 1)
        before, slowest = memory_mb(server, "VmHWM"), 0
        for name, bomb in hostile.bombs(tmp_path / "escaped").items():
            spent = cpu_seconds(server)
            [reply] = load.send(server.port, [load.post(bomb)], 1)
            seconds = reply.seconds if FULL else cpu_seconds(server) - spent
            assert reply.status in (413, 415, 422), name
            assert seconds < 2, name
            assert memory_mb(server, "VmHWM") < before + 200, name
            slowest = max(slowest, seconds)
        print(f"slowest {slowest:.2f} s; peak memory +{memory_mb(server, 'VmHWM') - before:.0f} MB")
    assert not (tmp_path / "escaped").exists()


def test_mutated_files_cause_no_500_hang_or_crash(server):
    files, seeds = hostile.originals(), range(10_000 if FULL else 500)
    assert {reply.status for reply in load.send(server.port, map(load.post, files), 2)} == {200}
    # One client keeps the replies in the order of the seeds.
    accepts = cycle(["*/*"] * 9 + ["application/zip"])
    requests = (load.post(hostile.mutated(files, seed), accept=next(accepts)) for seed in seeds)
    replies = load.send(server.port, requests, 1)
    assert len(replies) == len(seeds), f"seed {len(replies)} ended the connection"
    assert [seed for seed in seeds if replies[seed].status >= 500] == []
    slowest = max(reply.seconds for reply in replies)
    print(f"{Counter(reply.status for reply in replies)}; slowest {slowest:.2f} s")
    assert slowest < 30


def test_generated_requests_get_the_documented_responses(server, tmp_path):
    server.client.post("/v1/classify", content=picture())
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    options = (
        f"run {server.url}/openapi.json --checks {checks},response_schema_conformance --seed 1 "
        f"--max-examples {200 if FULL else 10} --suppress-health-check all --request-timeout 120"
        + ("" if FULL else " --phases fuzzing")
    )
    command = [Path(sys.executable).with_name("schemathesis"), *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    print(done.stdout.partition("Test cases:")[2].strip().splitlines()[0])


def test_overload_is_refused_quickly_and_the_rest_is_served(tmp_path, toy_models):
    # A larger picture makes the toys cost about what a small real model does.
    request = load.post(picture(kind="JPEG", size=1024, quality=30))
    seconds = 10 if FULL else 1
    with serve(tmp_path, toy_models, max_queue=None if FULL else 8) as server:

        def paced():
            started = time.perf_counter()
            requests = takewhile(
                lambda _: time.perf_counter() < started + seconds / 2, repeat(request)
            )
            return len(answered(load.send(server.port, requests, 8))) / (
                time.perf_counter() - started
            )

        load.send(server.port, [request] * 20, 8)
        peak, before = paced(), memory_mb(server, "VmHWM")
        started = time.perf_counter()
        replies = load.offer(server.port, request, 10 * peak, seconds)
        took = time.perf_counter() - started
        served = len(answered(replies)) / took
        grown = memory_mb(server, "VmHWM") - before
        peak = (peak + paced()) / 2  # either side of the flood, since the host's speed drifts
        assert {reply.status for reply in replies} == {200, 503}
        refused = [reply for reply in replies if reply.status == 503]
        assert all(b"retry-after: 1" in r.head and b'"overloaded"' in r.body for r in refused)
        assert metric(server, "refusals_total", code="overloaded") == len(refused)
        assert "refusal" not in {row.kind for row in chained(server)}
        lines = [line for line in server.logged("request") if line["status"] == 503]
        assert 0 < len(lines) <= 10 * took + 1 < len(refused)

    waits = statistics.quantiles([1000 * reply.seconds for reply in refused], n=100)
    print(
        f"peak {peak:.0f}/s; offered {len(replies) / seconds:.0f}/s; served {served:.0f}/s; "
        f"503 in {waits[49]:.1f} ms (p99 {waits[98]:.1f}); peak memory +{grown:.0f} MB"
    )
    assert grown < 150
    if FULL:  # needs a machine with nothing else to do
        assert served > 0.8 * peak


# Each server is forked from a parent that has done the imports, which are most of a start.
RESTARTER = """
import os, app.api.server, app.cli
for _ in range({}):
    if not os.fork():
        app.cli.main()
    os.wait()
"""


def test_no_answered_prediction_is_lost_to_kill_9(tmp_path, toy_models, monkeypatch):
    chance, ids, kills = random.Random(0), set(), 100 if FULL else 3
    monkeypatch.setattr(servers, "COMMAND", [sys.executable, "-c", RESTARTER.format(kills)])
    with serve(tmp_path, toy_models) as server:
        for turn in range(kills):
            [line] = wait_for(lambda turn=turn: server.logged("listening")[turn:])
            [victim] = psutil.Process(server.process.pid).children()
            killer = threading.Timer(chance.uniform(0, 0.2), victim.kill)

            def arm(replies, killer=killer):
                if len(replies) == 5:
                    killer.start()

            ids |= answered(load.send(urlsplit(line["url"]).port, repeat(IMAGE), 8, arm))
            killer.join()
        logged = {row.id for row in chained(server) if row.kind == "prediction"}
    print(f"{kills} kills; {len(ids)} answered; {len(ids - logged)} missing")
    assert len(ids) >= 5 * kills
    assert ids <= logged


def check_outage(server, begin, end):
    client, ids = server.client, set()
    assert client.get("/readyz").status_code == 200
    begin()
    for attempt in count():  # SQLite's journal has room for a few more
        response = client.post("/v1/classify", content=picture())
        if response.is_error:
            break
        ids.add(response.json()["id"])
        assert attempt < 500
    assert problem(response) == problem(client.get("/readyz")) == (503, "log_unavailable")
    assert response.headers["retry-after"]
    assert client.get("/healthz").status_code == 200

    end()
    ended = time.perf_counter()
    wait_for(lambda: client.get("/readyz").is_success)
    ids.add(client.post("/v1/classify", content=picture()).raise_for_status().json()["id"])
    print(f"answering again {time.perf_counter() - ended:.2f} s later")
    assert ids == {item["id"] for item in client.get("/v1/predictions?limit=999").json()["items"]}


def test_a_database_file_that_cannot_grow(tmp_path, toy_models):
    with serve(tmp_path, toy_models) as server:

        def limit(size):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, -1))

        def begin():
            limit(2**19)
            large = server.client.post("/v1/classify", content=bytes(2**21))
            assert problem(large) == (503, "overloaded")

        check_outage(server, begin, lambda: limit(-1))
        assert chained(server)


def test_a_full_disk(tmp_path, toy_models):
    disk = tmp_path / "disk"
    disk.mkdir()
    # The small disk exists for the server alone, and goes with it.
    prefix = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=8m none "$0" && exec "$@"',
        disk,
    ]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    with Server(tmp_path, toy_models, database_url=f"sqlite:///{disk}/log.db") as server:
        filler = Path(f"/proc/{server.start(prefix=prefix).process.pid}/root{disk}/filler")

        def fill():
            with suppress(OSError):
                filler.write_bytes(bytes(2**23))

        check_outage(server, fill, filler.unlink)


def test_postgresql_stopped_and_started(tmp_path, toy_models, postgres):
    with (
        Postgres(postgres.programs) as own,
        serve(tmp_path, toy_models, database_url=own.new_database()) as server,
    ):
        check_outage(server, own.stop, own.start)
        assert chained(server)
        assert server.logged("log unavailable")[0]["cause"]


def test_sigterm_lets_requests_in_flight_finish(tmp_path, toy_models):
    series = load.post(dicoms.zipped(dicoms.series([head()] * 200)))
    with (
        serve(tmp_path, toy_models) as server,
        connection(server, IMAGE[:-10]) as uploading,
        ThreadPoolExecutor() as pool,
    ):
        wait_for(lambda: metric(server, "uploads") == 1)
        scoring = pool.submit(load.send, server.port, [series] * 4, 4)
        wait_for(lambda: metric(server, "queue_depth") + metric(server, "findings_total") >= 4)
        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        uploading.sendall(IMAGE[-10:])
        assert read_reply(uploading)[0] == 200
        assert len(answered(scoring.result())) == 4
        assert server.process.wait(60) == 0


def test_memory_and_open_files_stay_flat(tmp_path, toy_models):
    kinds = [picture(), dicoms.dicom(head()), dicoms.zipped([picture()]), b"text", picture()[:99]]
    requests = cycle([*map(load.post, kinds * 20), load.post(dicoms.dicom(head(size=800)))])
    warm_up, total = (5000, 45_000) if FULL else (400, 800)
    with serve(tmp_path, toy_models) as server:
        process = psutil.Process(server.process.pid)

        def after(number):
            for _ in range(number // 200):  # new connections each time
                replies = load.send(server.port, islice(requests, 200), 8)
                assert {reply.status for reply in replies} == {200, 415, 422}
            wait_for(lambda: len(process.net_connections()) == 1)
            return memory_mb(server), process.num_fds()

        (memory, files), (later_memory, later_files) = after(warm_up), after(total)
    print(f"{memory:.0f} to {later_memory:.0f} MB; {files} to {later_files} open files")
    assert later_memory < memory + 30
    assert later_files <= files + 4  # the database's pool may have grown


def test_thousands_of_small_parts_take_little_memory(server):
    part = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n%s\r\n'
    body = part % picture() + part % bytes(30_000) * 4000 + b"--b--\r\n"
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # forget the earlier peak
    before = memory_mb(server, "VmHWM")
    request = load.post(body, content_type="multipart/form-data; boundary=b")
    assert [reply.status for reply in load.send(server.port, [request], 1)] == [200]
    assert memory_mb(server, "VmHWM") - before < 30
