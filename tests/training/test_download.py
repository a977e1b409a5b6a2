import subprocess

import pytest

from training.download import clone
from training.errors import DataError


@pytest.fixture
def origin(tmp_path):
    """A repository's URL, and the first of its two commits."""
    folder = tmp_path / "origin"
    folder.mkdir()

    def git(*arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()

    git("init", "--quiet")
    for text in ("pinned", "later"):
        (folder / "file").write_text(text)
        git("add", "file")
        git("commit", "--quiet", "--message", text)
    return folder.as_uri(), git("rev-parse", "HEAD~")


def test_the_pinned_commit_is_cloned_once(origin, tmp_path):
    url, commit = origin
    folder = clone(url, commit, tmp_path / "cache")
    assert (folder / "file").read_text() == "pinned"
    assert clone((tmp_path / "gone").as_uri(), commit, tmp_path / "cache") == folder


def test_a_failed_clone_says_what_to_do_and_leaves_nothing(origin, tmp_path):
    with pytest.raises(DataError, match="pass --data"):
        clone(origin[0], "0" * 40, tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())
