"""For launchers that take a module, such as `torchrun -m daren_cli.daren`."""

from . import main

main(prog_name="daren")
