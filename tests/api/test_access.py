import asyncio
import ssl
import subprocess

import httpx
import pytest
from starlette.datastructures import Headers

from app.api.access import Access
from app.api.application import describe_routes
from app.audit import keys
from app.errors import Forbidden
from tests.api.calling import bearer, chained, database_of, picture, problem
from tests.servers import Server, serve


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Host": "example.org@localhost"},
        {"Origin": "https://example.org"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_with_no_keys_a_foreign_host_or_origin_is_refused(client, headers):
    for method, path in ("POST", "/v1/classify"), ("GET", "/v1/predictions"), ("GET", "/docs"):
        assert problem(client.request(method, path, headers=headers)) == (403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:9", "[::1]:8000"])
def test_with_no_keys_its_own_pages_are_let_in(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.get("/v1/models", headers=headers).status_code == 200


def test_with_no_keys_another_machine_is_refused_whatever_host_it_claims(server):
    scope = {"method": "GET", "path": "/v1/models", "client": ("192.0.2.1", 1)}
    with database_of(server) as database, pytest.raises(Forbidden):
        asyncio.run(Access(database).check(scope, Headers({"host": "localhost"})))


def test_it_will_not_listen_widely_without_a_key(tmp_path, toy_models):
    done = Server(tmp_path, toy_models).run("serve", "--host", "0.0.0.0", "--port", 0, check=False)
    assert done.returncode == 1
    assert "brainslice keys add" in done.stderr


def test_keys_from_the_first_to_the_last(tmp_path, toy_models, database_url):
    with (
        serve(tmp_path, toy_models, database_url=database_url) as server,
        database_of(server) as database,
    ):
        client = server.client
        path = client.post("/v1/classify", content=picture()).headers["content-location"]
        secrets = {scope: keys.add(database, f"{scope}-key", [scope]) for scope in keys.Scope}

        def statuses(**headers):
            client.headers = headers
            return [
                client.post("/v1/classify", content=picture()).status_code,
                client.get(path).status_code,
                client.get("/metrics").status_code,
                client.post(f"{path}/review", json={"label": "tumor"}).status_code,
                client.get("/v1/models/locus").status_code,
            ]

        assert statuses() == statuses(**bearer("wrong")) == [401] * 5
        assert statuses(Authorization=f"Basic {secrets['read']}") == [401] * 5
        assert statuses(**bearer(secrets["classify"])) == [200, 403, 403, 403, 200]
        assert statuses(**bearer(secrets["review"]), Host="pacs") == [403, 403, 403, 201, 200]
        assert statuses(**bearer(secrets["read"])) == [403, 200, 200, 403, 200]
        asked = [row for row in chained(server) if row.kind in ("prediction", "review", "refusal")]
        assert [row.key_name for row in asked] == [None, "classify-key", "review-key"]

        for scope, secret in secrets.items():
            assert 401 not in statuses(**bearer(secret))
            keys.revoke(database, f"{scope}-key")
            assert statuses(**bearer(secret)) == [401] * 5

        client.headers = {"Host": "pacs"}
        for public in ("/healthz", "/readyz", "/docs", "/openapi.json", "/static/docs/favicon.png"):
            assert client.get(public).status_code == 200
        for route, operations in describe_routes().openapi()["paths"].items():
            for method in operations if route not in ("/healthz", "/readyz") else ():
                response = client.request(method, route)
                assert problem(response) == (401, "unauthorized")
                assert response.headers["www-authenticate"] == "Bearer"


def test_tls(tmp_path, toy_models, program):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([program("openssl"), *options.split(), *files], check=True, capture_output=True)
    trusting = ssl.create_default_context(cafile=certificate)
    with (
        serve(tmp_path, toy_models, tls_cert=certificate, tls_key=key) as server,
        httpx.Client(verify=trusting, trust_env=False, timeout=60) as client,
    ):
        assert server.url.startswith("https://")
        assert client.post(f"{server.url}/v1/classify", content=picture()).status_code == 200
        with pytest.raises(httpx.TransportError):
            client.get(f"http://127.0.0.1:{server.port}/healthz")
