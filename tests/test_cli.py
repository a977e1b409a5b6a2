import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from app import __version__
from app.errors import BrainsliceError
from app.settings import Settings
from tests import dicoms
from tests.api.calling import bearer, chained, picture
from tests.servers import Server
from tests.toys import head


@pytest.fixture
def site(tmp_path, toy_models):
    (tmp_path / "scan.png").write_bytes(picture(tumor=True))
    with Server(tmp_path, toy_models) as server:
        yield server


def test_classify_takes_each_path_as_one_exam_and_logs_it(site, tmp_path):
    series = dicoms.series([head(seed=n) for n in range(25)])
    dicoms.write(series, tmp_path / "study" / "series")
    (tmp_path / "study.zip").write_bytes(dicoms.zipped(series))
    (tmp_path / "notes.txt").write_text("not a scan")
    (tmp_path / "empty").mkdir()
    paths = ["study", "notes.txt", "scan.png", "study.zip", "empty"]

    done = site.run("classify", *paths, "--json", check=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line.get("label") or line["code"] for line in lines] == [
        *("no_tumor", "unsupported_format", "meningioma", "no_tumor", "invalid_request")
    ]
    assert done.returncode == 1
    assert "notes.txt: refused" in done.stderr
    assert {line["id"] for line in lines} == {row.id for row in chained(site)[1:]}


def test_classify_in_words_with_a_chosen_model(site):
    done = site.run("classify", "scan.png", "--model", "mcnn2")
    assert done.stdout.startswith("scan.png: glioma (")
    assert "fails on outside scans" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ("classify scan.png --model other", {}, "locus, mcnn2"),
        ("classify absent.png", {}, "does not exist"),
        ("log verify --head 12", {}, "64 hexadecimal"),
        ("log verify", {"database_url": "sqlite:///scan.png"}, "not a database"),
        ("log backup scan.png", {}, "File exists"),
        ("keys list", {"database_url": "sqlite:////dev/null/log.db"}, "cannot be created"),
        ("keys add x --scope all", {}, "classify"),
    ],
)
def test_mistakes_are_named_without_a_traceback(site, toy_models, arguments, settings, message):
    done = Server(site.folder, toy_models, **settings).run(*arguments.split(), check=False)
    assert done.returncode > 0
    assert message in done.stderr and "Traceback" not in done.stderr


def test_models_shows_versions_figures_and_cautions(site):
    listed = site.run("models").stdout
    for expected in ("locus 0.0.1", "mcnn2 0.0.1", "90.0% (95% interval", "Caution: A repro"):
        assert expected in listed


def test_verify_and_export(site, tmp_path):
    site.run("classify", "scan.png", "scan.png")
    head = site.run("log", "verify").stdout.splitlines()[-1]
    table = list(csv.DictReader(io.StringIO(site.run("log", "export").stdout)))
    lines = [json.loads(line) for line in site.run("log", "export", "--json").stdout.splitlines()]
    for rows in table, lines:
        assert [row["kind"] for row in rows] == ["models_loaded", "prediction", "prediction"]
        assert rows[-1]["hash"] == head

    with closing(sqlite3.connect(tmp_path / "log.db", isolation_level=None)) as database:
        database.execute("DELETE FROM records WHERE seq = 3")
        cut = site.run("log", "verify", "--head", head, check=False)
        database.execute("UPDATE records SET label = 'no_tumor' WHERE seq = 2")
        changed = site.run("log", "verify", check=False)
    assert (cut.returncode, changed.returncode) == (1, 1)
    assert "cut short" in cut.stdout
    assert f"Record 2 (id '{lines[1]['id']}')" in changed.stdout


def test_keys_and_a_backup_of_a_running_service(site, tmp_path, toy_models):
    secret = site.run(
        "keys", "add", "pacs", "--scope", "classify", "--scope", "read"
    ).stdout.strip()
    site.start("--host", "0.0.0.0").client.headers.update(bearer(secret))
    path = site.client.post("/v1/classify", content=picture()).headers["content-location"]
    site.run("log", "backup", "copy.db")
    site.run("keys", "revoke", "pacs")
    assert site.client.get(path).status_code == 401
    listed = site.run("keys", "list").stdout
    assert "classify,read" in listed and "revoked" in listed and secret not in listed

    assert (tmp_path / "copy.db").stat().st_mode & 0o777 == 0o600
    url = f"sqlite:///{tmp_path}/copy.db"
    with Server(tmp_path / "restored", toy_models, database_url=url) as restored:
        assert restored.start().client.get(path, headers=bearer(secret)).status_code == 200
        assert chained(restored)[:3] == chained(site)[:3]


def test_the_default_log_is_in_the_users_data_folder(tmp_path):
    site = Server(tmp_path, database_url=None)
    site.env |= {"HOME": str(tmp_path), "XDG_DATA_HOME": ""}
    site.run("keys", "list")
    assert [path.parent.name for path in tmp_path.rglob("brainslice.db")] == ["brainslice"]


def test_help_version_and_the_bridge(site):
    assert site.run("--version").stdout.strip() == __version__
    assert "retry" in site.run("bridge", "--help").stdout


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        ("--help", {"numpy", "sqlalchemy", "pydantic"}),
        ("log verify", {"alembic", "onnxruntime", "pydicom"}),
        ("classify scan.png", {"alembic", "fastapi", "highdicom", "psycopg", "torch"}),
    ],
)
def test_a_command_imports_only_what_it_needs(site, command, unneeded):
    chained(site)  # creates the tables
    line = [sys.executable, "-X", "importtime", "-m", "app.cli", *command.split()]
    done = subprocess.run(line, env=site.env, cwd=site.folder, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in imported, imported & unneeded) == (0, True, set())


def test_settings_come_from_a_dot_env_file_as_windows_saves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "BRAINSLICE_MAX_FILES = 7\r\nBRAINSLICE_THREADS=\r\n"
    (tmp_path / ".env").write_text(text, "utf-8-sig")
    assert (Settings().max_files, Settings().threads) == (7, None)
    monkeypatch.setenv("BRAINSLICE_MAX_FILES", "many")
    with pytest.raises(BrainsliceError, match=r"BRAINSLICE_MAX_FILES: .* integer"):
        Settings()
    (tmp_path / ".env").write_text(text, "utf-16")
    with pytest.raises(BrainsliceError, match="UTF-8"):
        Settings()
