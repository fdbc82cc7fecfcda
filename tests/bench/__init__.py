"""The benchmark. scripts/bench runs it, and docs/testing.md says what it measures."""
