"""A later version's migration, for tests of upgrades."""


def add_migration(migrations, body):
    last = max(path.name[:4] for path in (migrations / "versions").glob("[0-9]*.py"))
    revision = f"{int(last) + 1:04}"
    head = f"import sqlalchemy as sa\nfrom alembic import op\nrevision, down_revision = {revision!r}, {last!r}\n"
    (migrations / "versions" / f"{revision}_later.py").write_text(f"{head}def upgrade():\n{body}\n")
