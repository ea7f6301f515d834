"""Create the first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    # Oracle commits each statement, so an interrupted upgrade must be able to start again.
    op.create_table(
        "tool_registry",
        sa.Column("tool_name", sa.String(128), primary_key=True),
        sa.Column("signature", sa.String(1000), nullable=False),
        sa.Column("last_used", sa.TIMESTAMP),
        sa.Column("success_count", sa.Integer, nullable=False),
        sa.Column("fail_count", sa.Integer, nullable=False),
        sa.Column("fail_streak", sa.Integer, nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "pages",
        sa.Column("page_id", sa.String(36), primary_key=True),
        sa.Column("url", sa.Text),
        sa.Column("title", sa.Text),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("body", sa.Text),
        sa.Column("links", sa.Text),
        sa.Column("etag", sa.Text),
        sa.Column("last_modified", sa.Text),
        sa.Column("fetched_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "source_health",
        sa.Column("name", sa.String(300), primary_key=True),
        sa.Column("success_count", sa.Integer, nullable=False),
        sa.Column("fail_count", sa.Integer, nullable=False),
        sa.Column("fail_streak", sa.Integer, nullable=False),
        sa.Column("failed_at", sa.TIMESTAMP),
        if_not_exists=True,
    )
    op.create_table(
        "runs",
        sa.Column("run_id", sa.String(36), primary_key=True),
        sa.Column("user_id", sa.String(128), nullable=False),
        sa.Column("request", sa.Text),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("lease_token", sa.String(36)),
        sa.Column("lease_kind", sa.String(16)),
        sa.Column("lease_until", sa.TIMESTAMP),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("last_seq", sa.Integer, nullable=False),
        sa.Column("created_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    _index("ix_runs_status", "runs", "status")
    _index("ix_runs_user", "runs", "user_id", "created_at")
    op.create_table(
        "run_events",
        sa.Column("run_id", sa.String(36), primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("event_key", sa.String(36), nullable=False),
        sa.Column("payload", sa.Text),
        sa.UniqueConstraint("run_id", "event_key", name="uq_run_events_key"),
        if_not_exists=True,
    )
    op.create_table(
        "tool_calls",
        sa.Column("call_id", sa.String(36), primary_key=True),
        sa.Column("run_id", sa.String(36), nullable=False),
        sa.Column("user_id", sa.String(128), nullable=False),
        sa.Column("tool_name", sa.String(128), nullable=False),
        sa.Column("question", sa.Text),
        sa.Column("args", sa.Text),
        sa.Column("result", sa.Text),
        sa.Column("urls", sa.Text),
        sa.Column("succeeded", sa.Integer, nullable=False),
        sa.Column("counted", sa.Integer, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("created_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    _index("ix_tool_calls_run", "tool_calls", "run_id")
    _index("ix_tool_calls_user", "tool_calls", "user_id")
    op.create_table(
        "finding_passages",
        sa.Column("finding_id", sa.String(36), primary_key=True),
        sa.Column("user_id", sa.String(128), nullable=False),
        sa.Column("url", sa.Text),
        sa.Column("title", sa.Text),
        sa.Column("body", sa.Text),
        sa.Column("fetched_at", sa.TIMESTAMP, nullable=False),
        sa.Column("found_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    _index("ix_finding_passages_user", "finding_passages", "user_id")
    op.create_table(
        "lesson_notes",
        sa.Column("lesson_id", sa.String(36), primary_key=True),
        sa.Column("user_id", sa.String(128), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("question", sa.Text),
        sa.Column("body", sa.Text),
        sa.Column("updated_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    _index("ix_lesson_notes_user", "lesson_notes", "user_id")
    op.create_table(
        "lesson_votes",
        sa.Column("lesson_id", sa.String(36), primary_key=True),
        sa.Column("run_id", sa.String(36), primary_key=True),
        sa.Column("user_id", sa.String(128), nullable=False),
        sa.Column("helped", sa.Integer, nullable=False),
        sa.Column("harmed", sa.Integer, nullable=False),
        if_not_exists=True,
    )
    _index("ix_lesson_votes_run", "lesson_votes", "run_id")
    op.create_table(
        "context_summaries",
        sa.Column("summary_id", sa.String(36), primary_key=True),
        sa.Column("user_id", sa.String(128), nullable=False),
        sa.Column("run_id", sa.String(36), nullable=False),
        sa.Column("body", sa.Text),
        sa.Column("created_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    _index("ix_context_summaries_user", "context_summaries", "user_id")
    op.create_table(
        "document_collections",
        sa.Column("collection_id", sa.String(36), primary_key=True),
        sa.Column("name", sa.String(128), nullable=False),
        sa.Column("user_id", sa.String(128)),
        sa.Column("embedding_model", sa.String(128), nullable=False),
        sa.Column("created_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    op.create_table(
        "document_files",
        sa.Column("file_id", sa.String(36), primary_key=True),
        sa.Column("collection_id", sa.String(36), nullable=False),
        sa.Column("url", sa.Text),
        sa.Column("title", sa.Text),
        sa.Column("content_hash", sa.String(64)),
        sa.Column("ingested_at", sa.TIMESTAMP, nullable=False),
        if_not_exists=True,
    )
    _index("ix_document_files_collection", "document_files", "collection_id")
    op.create_table(
        "document_passages",
        sa.Column("passage_id", sa.String(36), primary_key=True),
        sa.Column("file_id", sa.String(36), nullable=False),
        sa.Column("collection_id", sa.String(36), nullable=False),
        sa.Column("ordinal", sa.Integer, nullable=False),
        sa.Column("heading", sa.Text),
        sa.Column("locator", sa.Text),
        sa.Column("body", sa.Text),
        if_not_exists=True,
    )
    _index("ix_document_passages_coll", "document_passages", "collection_id")
    _index("ix_document_passages_file", "document_passages", "file_id")


def _index(name: str, table: str, *columns: str) -> None:
    # SQLAlchemy's Oracle dialect leaves IF NOT EXISTS out of CREATE INDEX.
    op.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {table} ({', '.join(columns)})")
