"""Reads the journal in a data folder's retime.db."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import cbor2


def open_journal(data_dir: Path) -> dict[str, Any] | None:
    """From a copy, since to open the file would roll back what a killed run left half written."""
    with tempfile.TemporaryDirectory() as scratch:
        if not [shutil.copy(file, scratch) for file in data_dir.glob("retime/retime.db*")]:
            return None
        with closing(sqlite3.connect(Path(scratch, "retime.db"))) as database:
            rows = database.execute("SELECT cbor FROM journal").fetchall()
    return cbor2.loads(rows[0][0]) if rows else None


def journal_state(data_dir: Path) -> str | None:
    """As it is stored: "parked", "stopping" or "started". None if the journal is closed."""
    journal = open_journal(data_dir)
    return journal["stage"] if journal else None
