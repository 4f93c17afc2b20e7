"""What fits of raw text share, whatever their family."""

import copy
from typing import Self

from latentzoo.data.text.preparation import Tokenizer
from latentzoo.inference.results.fit import Fit


class TextFit(Fit):
    """A fit whose data can have been prepared from text."""

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """Return a loaded fit with your tokeniser, which a file cannot hold, given again."""
        fit = copy.copy(self)
        fit.outline = self.outline.with_tokenizer(tokenizer)
        return fit
