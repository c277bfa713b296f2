"""Runs are found by their time, and a result that has no run costs no entry in the index of runs."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_index("runs_by_time", "runs", ["measured_at"], sqlite_where=sa.text("measured_at IS NOT NULL"))
    op.drop_index("ix_predictions_run_id", "predictions")
    op.create_index("results_of_run", "predictions", ["run_id"], sqlite_where=sa.text("run_id IS NOT NULL"))
