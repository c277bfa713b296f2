"""Worklists, and the daily check."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("models", sa.Column("failed_check", sa.Integer))
    op.create_table(
        "checks",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id"), nullable=False),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("verdict", sa.String),
        sa.Column("reason", sa.String, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("amount", "distance", "limit", "found")),
        sa.Column("moved", sa.LargeBinary),
        sa.Column("deviating", sa.JSON, nullable=False),
        sa.Index("checks_by_verdict", "verdict", "run_id"),
    )
    op.create_table(
        "worklists",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("name", "kind", "state", "message", "operator")),
        sa.Column("last_run_id", sa.Integer, sa.ForeignKey("runs.id")),
        sa.Column("automatic", sa.Boolean, nullable=False),
        sa.Column("calibrating", sa.JSON),
        sa.Column("calibration_id", sa.Integer, sa.ForeignKey("calibrations.id")),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("closed_at", sa.DateTime),
        sa.Column("cancelled_by", sa.String),
        sa.Index("worklists_by_state", "state", "id"),
        sa.Index("worklists_automatic", "automatic", "id"),
    )
    op.create_table(
        "worklist_rows",
        sa.Column("worklist_id", sa.Integer, sa.ForeignKey("worklists.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("purpose", "assay", "note")),
        *(sa.Column(name, sa.String) for name in ("sample_id", "lot", "expected", "label", "group", "vial")),
        sa.Column("amount", sa.Double),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("replicate", "replicates")),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), index=True),
        sa.Column("run_ids", sa.JSON, nullable=False),
        sa.Column("skipped_at", sa.DateTime),
        *(sa.Column(name, sa.String) for name in ("skipped_by", "skip_reason")),
    )
