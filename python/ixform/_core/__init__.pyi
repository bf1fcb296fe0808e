"""The C++ library, as python/bindings presents it. It is private to this package."""

from .algebra import *
from .codecs import *
from .computed import *
from .context import *
from .datasets import *
from .loading import *
from .opening import *
from .sparse import *
from .stores import *
from .view import *
from .writing import *
