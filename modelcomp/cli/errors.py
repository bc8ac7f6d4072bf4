"""How a command ends when its input is bad or it is interrupted."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from modelcomp.core.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn bad input, and trouble with files or memory, into one line and exit status 2.

    Works as a decorator too: `@plain_errors()`.
    """
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        print(f"error: {' '.join(str(error).split()) or 'out of memory'}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(130)
