"""`python -m drivegen`, which is how torchrun starts it."""

from drivegen.cli import main

main()
