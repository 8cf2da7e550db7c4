"""Setup, checks and output helpers shared by the subcommands."""
