"""The installed command `modelcomp-report`, run from a checkout."""

from modelcomp.cli.report import main

if __name__ == "__main__":
    main()
