"""`python -m neurotile`."""

from neurotile.cli import main

if __name__ == "__main__":
    main(prog_name="neurotile")
