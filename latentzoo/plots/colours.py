"""The colour that a topic or state keeps in every figure and page."""

# From the palettes of Okabe and Ito and of Paul Tol, both made for colour-blind readers.
PALETTE = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#882255",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#cc79a7",
    "#ddcc77",
    "#117733",
)


def colour(number: int) -> str:
    """Return the colour of the topic or state with this number, as a hex string.

    Colour-blind readers can tell only about ten colours apart, so the colours repeat after
    ten, and whatever shows more than ten also labels them by number.

    Examples
    --------
    >>> colour(0), colour(1), colour(10)
    ('#0072b2', '#e69f00', '#0072b2')
    """
    return PALETTE[number % len(PALETTE)]
