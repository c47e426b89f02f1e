"""What became of each patch: `shifts` reads the history, `ledger` keeps the books, and `fates` reports."""
