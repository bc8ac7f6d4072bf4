"""The installed command `modelcomp-complete`, run from a checkout."""

from modelcomp.cli.complete import main

if __name__ == "__main__":
    main()
