"""Join the tokens of a user's phrases into single words."""

from collections.abc import Callable, Mapping, Sequence

from latentzoo.data.text.segmenters import Piece


class Phrases:
    """Finds phrases from left to right, taking the longest where several begin together.

    Parameters
    ----------
    words : mapping
        From the keys of a phrase's pieces, run together, to the word that stands for it.
    key : callable
        What a piece is matched by. Pieces with an empty key may stand inside a phrase.

    Examples
    --------
    >>> phrases = Phrases({"newyork": "new_york"}, str.lower)
    >>> phrases.join([("In", False), ("New", True), ("York", True), ("town", True)])
    ['new_york', 'town']
    """

    def __init__(self, words: Mapping[str, str], key: Callable[[str], str]) -> None:
        self._words, self._key = words, key
        self._beginnings = {whole[: end + 1] for whole in words for end in range(len(whole))}

    def join(self, pieces: Sequence[Piece]) -> list[str]:
        """Return the phrases, and the content words outside them."""
        keys = [self._key(form) for form, _ in pieces]
        tokens, start = [], 0
        while start < len(pieces):
            (form, content), after = pieces[start], start + 1
            so_far, end = keys[start], after
            while so_far in self._beginnings:
                if so_far in self._words:
                    form, content, after = self._words[so_far], True, end
                if end == len(keys):
                    break
                so_far, end = so_far + keys[end], end + 1
            if content:
                tokens.append(form)
            start = after
        return tokens
