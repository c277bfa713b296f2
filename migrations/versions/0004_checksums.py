"""A checksum for each blob. In a table of their own, so that no row of curves has to be written again."""

import zlib

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

BLOBS = {
    "runs": ("features", "baseline", "conditions", "fingerprint"),
    "curves": ("frames",),
    "models": ("state",),
    "checkpoints": ("state",),
    "calibrations": ("moved",),
    "checks": ("moved",),
    "predictions": ("features",),
}


def upgrade() -> None:
    op.create_table(
        "checksums",
        sa.Column("row_id", sa.Integer, primary_key=True),
        sa.Column("blob", sa.String, primary_key=True),
        sa.Column("crc32", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    connection = op.get_bind()
    connection.connection.create_function("crc32", 1, lambda blob: zlib.crc32(blob or b""))
    for table, columns in BLOBS.items():
        for column in columns:
            connection.exec_driver_sql(
                f"INSERT INTO checksums SELECT rowid, '{table}.{column}', crc32(CAST({column} AS BLOB)) "
                f"FROM {table} WHERE {column} IS NOT NULL"
            )
