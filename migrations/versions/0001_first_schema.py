"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "arrays",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("sensors", sa.JSON, nullable=False),
        sa.Column("features_per_sensor", sa.Integer, nullable=False),
        sa.Column("board", sa.String, nullable=True),
        sa.Column("serial", sa.String, nullable=False),
        sa.Column("previous_id", sa.Integer, nullable=True),
        sa.Column("origin", sa.JSON, nullable=True),
        sa.ForeignKeyConstraint(["previous_id"], ["arrays.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("parent_id", sa.Integer, nullable=True),
        sa.Column("parent_revision", sa.Integer, nullable=False),
        sa.Column("array_id", sa.Integer, nullable=False),
        sa.Column("method", sa.String, nullable=False),
        sa.Column("reference", sa.String, nullable=True),
        sa.Column("exposure", sa.Double, nullable=True),
        sa.Column("calibrated_at", sa.DateTime, nullable=True),
        sa.Column("newest_run", sa.Integer, nullable=False),
        sa.Column("origin", sa.JSON, nullable=True),
        sa.Column("report", sa.JSON, nullable=True),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["array_id"], ["arrays.id"]),
        sa.ForeignKeyConstraint(["parent_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("array_id", sa.Integer, nullable=False),
        sa.Column("purpose", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("failure", sa.String, nullable=True),
        sa.Column("measured_at", sa.DateTime, nullable=True),
        sa.Column("label", sa.String, nullable=True),
        sa.Column("excluded", sa.Boolean, nullable=False),
        sa.Column("group", sa.String, nullable=True),
        sa.Column("note", sa.String, nullable=False),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("source", sa.String, nullable=True),
        sa.Column("digest", sa.LargeBinary, nullable=True),
        sa.Column("features", sa.LargeBinary, nullable=True),
        sa.Column("baseline", sa.LargeBinary, nullable=True),
        sa.Column("flags", sa.JSON, nullable=False),
        sa.Column("exposure", sa.Double, nullable=True),
        sa.Column("drift", sa.Double, nullable=True),
        sa.Column("question", sa.Double, nullable=True),
        sa.ForeignKeyConstraint(["array_id"], ["arrays.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_runs_digest", "runs", ["digest"])
    op.create_index("runs_by_purpose", "runs", ["purpose", "id"])
    op.create_index("runs_in_question", "runs", ["id"], sqlite_where=sa.text("question IS NOT NULL"))
    op.create_index("runs_measured", "runs", ["purpose", "source", "id"])
    op.create_index("runs_running", "runs", ["state"], sqlite_where=sa.text("state = 'running'"))
    op.create_table(
        "activations",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "calibrations",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("previous_model_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=True),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("run_ids", sa.JSON, nullable=False),
        sa.Column("objection", sa.String, nullable=True),
        sa.Column("moved", sa.LargeBinary, nullable=False),
        sa.Column("recognised_before", sa.Integer, nullable=False),
        sa.Column("recognised_after", sa.Integer, nullable=True),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["previous_model_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "checkpoints",
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("model_id"),
    )
    op.create_table(
        "curves",
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("frames", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_table(
        "labels",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("label", sa.String, nullable=True),
        sa.Column("excluded", sa.Boolean, nullable=False),
        sa.Column("correction", sa.Boolean, nullable=False),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("corrections", "labels", ["run_id"], sqlite_where=sa.text("correction = 1"))
    op.create_index("ix_labels_run_id", "labels", ["run_id"])
    op.create_table(
        "lessons",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("label", sa.String, nullable=True),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_lessons_run_id", "lessons", ["run_id"])
    op.create_index("lessons_by_kind", "lessons", ["kind", "run_id"])
    op.create_index("lessons_in_order", "lessons", ["model_id", "revision"])
    op.create_table(
        "predictions",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer, nullable=True),
        sa.Column("features", sa.LargeBinary, nullable=True),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("candidates", sa.JSON, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_predictions_run_id", "predictions", ["run_id"])
