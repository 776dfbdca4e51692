"""The command line and the experiments behind it. Its public surface is the `solitaire-gym` command."""
