"""The tables. A change here needs a migration and a new REVISION."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

REVISION = "0001"

metadata = MetaData()


def _where_given(column: str) -> Index:
    given = text(f"{column} IS NOT NULL")
    return Index(f"records_by_{column}", column, sqlite_where=given, postgresql_where=given)


def _in_time_order(*columns: str) -> Index:
    return Index("_".join(["records_by", *columns, "time"]), *columns, "created_at", "seq")


# app.audit.records.Record describes the columns.
records = Table(
    "records",
    metadata,
    Column(
        "seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("id", Text, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("key_name", Text),
    Column("subject", Text),
    Column("model", Text),
    Column("finding", Text),
    Column("label", Text),
    Column("tumor_probability", Double),
    Column("study_uid", Text),
    Column("payload", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("records_by_id", "id", unique=True),
    _where_given("subject"),
    _where_given("study_uid"),
    _in_time_order(),
    _in_time_order("model"),
    _in_time_order("finding"),
    _in_time_order("label"),
    _in_time_order("model", "finding"),
    _in_time_order("model", "label"),
)

keys = Table(
    "api_keys",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("created_at", Text, nullable=False),
    Column("revoked_at", Text),
)

# One row, rewritten to find out whether the database takes writes.
probe = Table("probe", metadata, Column("filler", LargeBinary, nullable=False))
