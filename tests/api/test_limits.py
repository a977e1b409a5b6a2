import time
from contextlib import ExitStack, suppress

import pytest

from tests.api.calling import chained, connection, metric, parts, picture, problem, read_reply
from tests.api.load import post
from tests.servers import serve, wait_for

UPLOAD_BYTES = 3_000_000


@pytest.fixture(scope="module")
def strict(tmp_path_factory, toy_models):
    limits = {"max_upload_bytes": UPLOAD_BYTES, "max_files": 3, "max_pixels": 200**2}
    with serve(
        tmp_path_factory.mktemp("strict"), toy_models, stall_timeout_s=1, **limits
    ) as server:
        yield server
        assert {row.kind for row in chained(server)} <= {"models_loaded", "prediction"}


def test_a_declared_size_is_refused_before_the_body_is_sent(strict):
    with connection(strict, post(b"", content_length=UPLOAD_BYTES + 1)) as sender:
        status, body = read_reply(sender)
    assert (status, body["code"]) == (413, "too_large")


def test_an_undeclared_size_is_refused_while_the_body_streams(strict):
    head = b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    with connection(strict, head + b"fffffff\r\n" + bytes(UPLOAD_BYTES + 1)) as sender:
        assert read_reply(sender)[0] == 413


def test_an_ordinary_client_gets_its_refusal_and_can_go_on(strict):
    too_large = strict.client.post("/v1/classify", content=bytes(5 * UPLOAD_BYTES))
    assert problem(too_large) == (413, "too_large")
    assert strict.client.post("/v1/classify", files=parts(*[picture()] * 3)).status_code == 200


def test_the_limits_on_files_and_pixels_are_settings(strict):
    for files in ([picture()] * 4, [picture(size=201)]):
        assert problem(strict.client.post("/v1/classify", files=parts(*files))) == (
            413,
            "too_large",
        )


def test_a_stalled_upload_is_refused_and_closed(strict):
    started = time.monotonic()
    with connection(strict, post(bytes(2_000_000), content_length=2_000_001)) as sender:
        status, body = read_reply(sender)
        assert sender.recv(1) == b""
    assert (status, body["code"]) == (408, "upload_stalled")
    assert 0.9 < time.monotonic() - started < 10


def test_a_trickle_is_a_stall_and_a_slow_upload_is_not(strict):
    body = picture()
    for step, expected in (1, 408), (len(body) // 8, 200):
        with connection(strict, post(b"", content_length=len(body))) as sender:
            with suppress(ConnectionError):
                for start in range(0, min(len(body), 9 * step), step):
                    time.sleep(0.15)
                    sender.sendall(body[start : start + step])
            assert read_reply(sender)[0] == expected


@pytest.mark.parametrize("sent", [b"", b"POST /v1/classify HTTP/1.1\r\nHost: loc"])
def test_a_connection_that_never_asks_is_closed(strict, sent):
    with connection(strict, sent) as idle:
        assert idle.recv(1) == b""


def test_endless_headers_are_cut_off(server):
    with connection(server, b"GET / HTTP/1.1\r\nX: ") as sender, pytest.raises(ConnectionError):
        for _ in range(100):
            sender.sendall(b"x" * 2**20)


def test_uploads_are_bounded_in_number_and_on_disk_and_free_their_places(tmp_path, toy_models):
    with serve(tmp_path, toy_models, max_queue=2, max_upload_bytes=UPLOAD_BYTES) as server:

        def status(body):
            return server.client.post("/v1/classify", content=body).status_code

        large = picture(kind="TIFF", size=1200)
        for count, sent, body in (8, 1, picture()), (4, UPLOAD_BYTES - 1, large):
            with ExitStack() as senders:
                for _ in range(count):
                    request = post(bytes(sent), content_length=sent + 1)
                    senders.enter_context(connection(server, request))
                wait_for(lambda count=count: metric(server, "uploads") == count)
                wait_for(lambda body=body: status(body) == 503)
            wait_for(lambda: metric(server, "uploads") == 0)
            assert status(body) == 200
