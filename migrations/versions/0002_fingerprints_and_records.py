"""Fingerprints, conditions, assays, a model's validity, results that are issued once, and the record of edits."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Each new column's table, name and type, and the value of the rows that exist. With no value it may be null.
COLUMNS: list[tuple[str, str, Any, str | None]] = [
    ("arrays", "in_use", sa.Boolean, "0"),
    ("runs", "assay", sa.String, "'default'"),
    ("runs", "position", sa.Double, "0"),
    ("runs", "version", sa.Integer, "0"),
    ("runs", "conditions", sa.LargeBinary, None),
    ("runs", "planned_exposure", sa.Double, None),
    ("runs", "fingerprint", sa.LargeBinary, None),
    ("runs", "fingerprint_version", sa.Integer, None),
    *(("runs", name, sa.String, None) for name in ("sample_id", "lot", "expected")),
    ("runs", "amount", sa.Double, None),
    ("models", "assay_kind", sa.String, "'identity'"),
    ("models", "unit", sa.String, None),
    ("models", "false_alarm_rate", sa.Double, None),
    ("models", "assay", sa.String, "'default'"),
    ("models", "algorithm_version", sa.Integer, "1"),
    ("models", "fingerprint_version", sa.Integer, None),
    ("models", "blanks", sa.JSON, "'[]'"),
    ("models", "conditions", sa.JSON, "'{}'"),
    ("models", "position", sa.Double, "0"),
    ("models", "invalid_reason", sa.String, None),
    ("models", "rebuild_error", sa.String, None),
    ("lessons", "excluded", sa.Boolean, "0"),
    ("lessons", "amount", sa.Double, None),
    ("activations", "cause", sa.String, "'made'"),
    ("predictions", "calibration_due", sa.Boolean, "0"),
    ("predictions", "rescored", sa.Boolean, "0"),
    ("predictions", "operator", sa.String, "''"),
    *(("predictions", name, sa.String, None) for name in ("sample_id", "lot", "expected", "verdict")),
    *(("predictions", name, sa.String, None) for name in ("next_action", "next_label")),
    *(("calibrations", name, sa.String, None) for name in ("doubt", "settled_by")),
    *(
        ("predictions", name, sa.Double, None)
        for name in ("stated_amount", "distance", "limit", "amount", "low", "high")
    ),
    ("predictions", "deviating", sa.JSON, "'[]'"),
]

VALUES = [
    """INSERT INTO assays (name, kind, cycle, operator, at)
        VALUES ('default', 'identity', '{}', '', strftime('%Y-%m-%d %H:%M:%f000', 'now'))""",
    # The newest array that is described as the board of the last run measured here: a declared change counts.
    """UPDATE arrays SET in_use = 1 WHERE id = (
        SELECT max(same.id) FROM arrays AS same JOIN arrays AS last USING (sensors, board, serial)
        WHERE last.id = (SELECT array_id FROM runs WHERE source IS NULL ORDER BY id DESC LIMIT 1))""",
    # A run that was imported again has the place of its first copy.
    """UPDATE runs SET planned_exposure = exposure, position = CASE WHEN source IS NULL OR digest IS NULL THEN id
        ELSE (SELECT min(first.id) FROM runs AS first WHERE first.digest = runs.digest) END""",
    "UPDATE models SET position = newest_run",
    "UPDATE lessons SET excluded = 1 WHERE kind = 'forget'",
    # The daemon signed nothing when it put a returning board's model back in force.
    """UPDATE activations SET cause = CASE operator WHEN '' THEN 'board' ELSE 'operator' END
        WHERE id NOT IN (SELECT min(id) FROM activations GROUP BY model_id)""",
    """UPDATE predictions SET rescored = 1
        WHERE run_id IS NOT NULL AND id NOT IN (SELECT min(id) FROM predictions GROUP BY run_id)""",
    """UPDATE predictions SET calibration_due = 1
        WHERE model_id IN (SELECT id FROM models WHERE calibrated_at IS NULL)
        OR (rescored = 0 AND run_id IN (SELECT id FROM runs WHERE drift >= 1))""",
    """WITH changes AS (
        SELECT *, lag(label) OVER earlier AS old_label, coalesce(lag(excluded) OVER earlier, 0) AS old_excluded
        FROM labels WINDOW earlier AS (PARTITION BY run_id ORDER BY id))
    INSERT INTO edits (run_id, field, before, after, operator, at)
    SELECT run_id, field, before, after, operator, at FROM (
        SELECT id, run_id, 'label' AS field, old_label AS before, label AS after, operator, at
        FROM changes WHERE correction AND label IS NOT old_label
        UNION ALL
        SELECT id, run_id, 'excluded', iif(old_excluded, 'true', 'false'), iif(excluded, 'true', 'false'), operator, at
        FROM changes WHERE correction AND excluded != old_excluded)
    ORDER BY id""",
]


def upgrade() -> None:
    for table, name, kind, value in COLUMNS:
        default = None if value is None else sa.text(value)
        op.add_column(table, sa.Column(name, kind, nullable=value is None, server_default=default))
    op.create_table(
        "edits",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), nullable=False, index=True),
        sa.Column("field", sa.String, nullable=False),
        sa.Column("before", sa.String),
        sa.Column("after", sa.String),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "assays",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("reference", sa.String),
        sa.Column("unit", sa.String),
        sa.Column("false_alarm_rate", sa.Double),
        sa.Column("cycle", sa.JSON, nullable=False),
        sa.Column("operator", sa.String, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("retired_at", sa.DateTime),
        sa.Column("retired_by", sa.String),
    )
    with op.batch_alter_table("predictions") as predictions:
        predictions.alter_column("label", nullable=True)
        predictions.alter_column("confidence", nullable=True)
    op.create_index("runs_of_assay", "runs", ["assay", "purpose", "source", "id"])
    for table, prefix in (("runs", "runs"), ("predictions", "results")):
        for name, column in (("sample", "sample_id"), ("lot", "lot")):
            op.create_index(f"{prefix}_of_{name}", table, [column], sqlite_where=sa.text(f"{column} IS NOT NULL"))
    for statement in VALUES:
        op.get_bind().exec_driver_sql(statement)
    issued = sa.text("rescored = 0 AND run_id IS NOT NULL")
    op.create_index("issued_once", "predictions", ["run_id"], unique=True, sqlite_where=issued)
