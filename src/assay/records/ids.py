"""Many ids in little memory."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import accumulate, pairwise
from typing import overload


class PackedIds(Sequence[str]):
    """A list of ids that is kept as one run of UTF-8. As separate strings, a million ids take three times the room."""

    def __init__(self, encoded: Iterable[bytes]) -> None:
        text = BytesIO()
        self._offsets = array("q", accumulate(map(text.write, encoded), initial=0))
        self._text, self._positions = text.getvalue(), range(len(self._offsets) - 1)

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        found = self._positions[at]
        if isinstance(found, range):
            return [self[position] for position in found]
        return self._text[self._offsets[found] : self._offsets[found + 1]].decode()

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self.encoded())

    def encoded(self) -> Iterator[bytes]:
        """Yield each id as UTF-8, which sorts in the same order as the text does."""
        text = self._text
        return (text[start:stop] for start, stop in pairwise(self._offsets))
