"""Things to send, and ways to read what comes back."""

import io
import json
import socket
from contextlib import closing, contextmanager

from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from app.audit import chain
from app.audit.database import Database
from tests.toys import head


def picture(tumor=False, kind="PNG", size=128, **options):
    stream = io.BytesIO()
    Image.fromarray(head(tumor, size)).save(stream, kind, **options)
    return stream.getvalue()


def parts(*files):
    return [("file", (f"{index}.bin", data)) for index, data in enumerate(files)]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def problem(response):
    """The status and code of a well-formed problem response."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    body = response.json()
    assert body["status"] == response.status_code
    assert body["title"] and body["detail"]
    return response.status_code, body["code"]


def metric(server, name, /, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"brainslice_{name}" and labels.items() <= sample.labels.items()
    )


def database_of(server):
    return closing(Database(server.database_url))


def chained(server):
    """Every row of a server's log, once its chain has been checked."""
    with database_of(server) as database:
        chain.verify(database)
        return list(chain.walk(database))


@contextmanager
def connection(server, first_bytes=b""):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connected:
        connected.sendall(first_bytes)
        yield connected


def read_reply(connected):
    """The status and the JSON body of the next response on a socket."""
    with connected.makefile("rb") as stream:
        status = int(stream.readline().split()[1])
        headers = dict(line.lower().split(b":", 1) for line in iter(stream.readline, b"\r\n"))
        return status, json.loads(stream.read(int(headers[b"content-length"])))
