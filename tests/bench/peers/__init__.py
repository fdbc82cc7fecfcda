"""The same jobs in other systems: `python -m bench.peers.NAME JOB SECONDS` prints one number."""
