"""Running a cell's approved code again, with no model call and never a stale result."""
