"""What redoing an import needs to know of a run, and imports that are stored in several transactions."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("runs", sa.Column("source_digest", sa.LargeBinary))
    op.add_column("runs", sa.Column("replaced", sa.Boolean, nullable=False, server_default=sa.text("0")))
    op.create_index(
        "runs_of_file",
        "runs",
        ["source_digest", "assay", "replaced"],
        sqlite_where=sa.text("source_digest IS NOT NULL"),
    )
    op.create_table(
        "pending_imports",
        sa.Column("first_id", sa.Integer, primary_key=True),
        sa.Column("last_id", sa.Integer, nullable=False),
    )
