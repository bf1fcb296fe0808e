from .context import Context
from .view import View

class Group:
    def location(self) -> bytes: ...
    def metadata(self) -> str: ...
    def members(self) -> list[str]: ...
    def open(self, name: str, /) -> View | Group: ...

def open(
    location: bytes,
    context: Context,
    writable: bool,
    sync: bool,
    missing_raises: bool = False,
    consolidated: bool = False,
    /,
) -> View | Group: ...
