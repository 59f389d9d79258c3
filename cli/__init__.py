"""The `rpmgen` and `daren` commands. Each imports its work late, so that `--help` is instant."""
