"""The log, the keys and the write probe."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    seq = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "records",
        sa.Column("seq", seq, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("key_name", sa.Text),
        sa.Column("subject", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("finding", sa.Text),
        sa.Column("label", sa.Text),
        sa.Column("tumor_probability", sa.Double),
        sa.Column("study_uid", sa.Text),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
    )
    op.create_index("records_by_id", "records", ["id"], unique=True)
    for column in ("subject", "study_uid"):
        given = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"records_by_{column}", "records", [column], sqlite_where=given, postgresql_where=given
        )
    for columns in (
        [],
        ["model"],
        ["finding"],
        ["label"],
        ["model", "finding"],
        ["model", "label"],
    ):
        name = "_".join(["records_by", *columns, "time"])
        op.create_index(name, "records", [*columns, "created_at", "seq"])

    op.create_table(
        "api_keys",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
        sa.Column("revoked_at", sa.Text),
    )
    probe = op.create_table("probe", sa.Column("filler", sa.LargeBinary, nullable=False))
    op.bulk_insert(probe, [{"filler": b""}])
