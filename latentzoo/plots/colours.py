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


def ink_on(fill: str) -> str:
    """Return black or white, whichever is easier to read on a hex colour.

    Examples
    --------
    >>> ink_on("#332288"), ink_on("#ddcc77")
    ('#ffffff', '#000000')
    """
    red, green, blue = ((part / 255) ** 2.2 for part in bytes.fromhex(fill[1:]))
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.18 else "#ffffff"
