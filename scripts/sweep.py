"""The installed command `modelcomp`, run from a checkout."""

from modelcomp.cli.sweep import main

if __name__ == "__main__":
    main()
