"""A column of `Enum` members in polars or Arrow, which would keep only their values, or refuse."""

from typing import Any

import numpy as np


def column_of_members(members: list[Any], like: Any) -> Any:
    """A column in the library of the narwhals frame `like`, whose cells come back as they are."""
    library = like.implementation.to_native_namespace()
    if like.implementation.is_polars():
        return library.Series(np.array(members, object), dtype=library.Object)
    return _arrow_column(members, library)


def _arrow_column(members: list[Any], arrow: Any) -> Any:
    """It stores each member's name."""
    by_name = {str(member): member for member in members}

    class Member(arrow.ExtensionScalar):
        def as_py(self, **_: Any) -> Any:
            return by_name[self.value.as_py()]

    class Members(arrow.ExtensionType):
        def __init__(self) -> None:
            super().__init__(arrow.string(), "streamlearn.enum")

        def __arrow_ext_serialize__(self) -> bytes:
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, *_: Any) -> Any:
            return cls()

        def __arrow_ext_scalar_class__(self) -> type:
            return Member

    return arrow.chunked_array([Members().wrap_array(arrow.array(list(map(str, members))))])
