import pytest

from app.audit import chain, keys
from app.errors import BrainsliceError


def test_keys_are_stored_hashed_and_each_change_is_in_the_chain(database):
    first = keys.add(database, "viewer", [keys.Scope.READ])
    with pytest.raises(BrainsliceError, match="exists"):
        keys.add(database, "viewer")
    keys.revoke(database, "viewer")
    with pytest.raises(BrainsliceError, match="No active key"):
        keys.revoke(database, "viewer")
    second = keys.add(database, "viewer")

    stored, rows = keys.read(database), list(chain.walk(database))
    assert [(key.sha256, key.scopes, key.revoked_at is None) for key in stored] == [
        (keys.digest(first), ("read",), False),
        (keys.digest(second), ("classify", "read", "review"), True),
    ]
    assert [row.kind for row in rows] == ["key_added", "key_revoked", "key_added"]
    assert first not in repr([stored, rows])


def test_a_name_is_plain_text(database):
    for name in ("", "=1+1", "a\nb", "\x1b[2J", "x" * 65):
        with pytest.raises(BrainsliceError, match="name"):
            keys.add(database, name)
