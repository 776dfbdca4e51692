"""Files on disk: atomic writes, game records, and the migration of earlier formats."""
