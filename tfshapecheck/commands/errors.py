"""How a command fails."""

import contextlib
from collections.abc import Iterator


class CommandError(Exception):
    """Shown as one line, with no traceback."""

    status = 1


class UsageError(CommandError):
    """The arguments or the settings make no sense."""

    status = 2


@contextlib.contextmanager
def settings_as_usage() -> Iterator[None]:
    from tfshapecheck.analysis.silencing import SilencingError

    try:
        yield
    except SilencingError as error:
        raise UsageError(str(error)) from None
