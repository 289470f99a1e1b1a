"""The ways in which a URL can fail, told apart by whether to try it again."""


class FetchError(Exception):
    is_temporary = False


class RefusedError(FetchError):
    """We chose not to fetch it: robots.txt, a private address, a body too large."""


class GoneError(FetchError):
    """The server says that it is not there."""


class OutageError(FetchError):
    """No usable answer came. This is never recorded as done."""

    is_temporary = True


class MarkupError(OutageError):
    def __init__(self, expected: str) -> None:
        super().__init__(f"the page has no {expected}: the site's markup may have changed, or it is blocking us")


class UnknownCardsError(MarkupError):
    """The page lists something that cannot be read, so it is surely not the end of its list."""
