"""Remove what the web leaves in a text: HTML's tags and entities, and addresses."""

import re
from collections.abc import Sequence
from html import unescape
from html.entities import html5

_ELEMENTS = (
    "a|b|blockquote|body|br|center|code|div|em|font|h[1-6]|head|hr|html|i|iframe|img|li|ol|p|pre|"
    "small|span|strong|sub|sup|table|tbody|td|th|thead|title|tr|u|ul"
)
# Only known elements, with a value for each attribute, so that "x<b and y>c" stays as it is.
_TAG = re.compile(
    rf"""</?(?:{_ELEMENTS})(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>""",
    re.IGNORECASE,
)
# Text that was escaped twice, as tweets often are, has "&amp;amp;".
_ENTITY = re.compile(r"&(?:amp;)*(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)")

# The rest of an address ends at a dash, a curly quotation mark, East Asian text or an emoji.
_REST = r'[^\s<>"\u2000-\U0010ffff]*+'
_ENDING = r"(?:(?:com|org|net|edu|gov)(?:\.[a-z]{2})?|(?:co|ac)\.[a-z]{2})\b"
_BEFORE_PATH = r"(?:info|(?!js)[a-z]{2})/"  # "t.co/x" is an address, but "node.js/react" is not
_ADDRESS = re.compile(
    rf"""
    (?i:https?|ftp):[\\/]{_REST}
    | \bhtt(?:ps?)?:?\u2026                                    # where a retweet was cut short
    | (?<![\w-])(?<![\w-]\.)(?:
        (?i:www)\.\w{_REST}
        | [\w-]++(?:\.[\w-]++)*+(?:\+[\w-]{{1,64}})?@(?:[\w-]++\.)+[a-z]{{2,}}
        | (?P<name>[A-Z][\w-]*+)\.{_ENDING}(?![./]\w)          # a company, such as Amazon.com
        | (?:[\w-]++\.)+(?:{_ENDING}(?:/{_REST})?|{_BEFORE_PATH}{_REST})
    )""",
    re.VERBOSE,
)
_PLAIN_LINK = re.compile(rf"https?://{_REST}")  # most addresses, and the quickest to find
# Every address holds one of these signs. Each starts with a fixed character, so that a search for
# it is many times as fast as one for `_ADDRESS`, which then need only look at one word.
_SIGNS = [
    (":", re.compile(r":[\\/]").search),
    ("\u2026", re.compile(r"htt(?:ps?)?:?\u2026").search),
    ("@", re.compile(r"@[\w-]++\.[\w-]").search),
    (".", re.compile(rf"\.(?=\w)(?:{_ENDING}|{_BEFORE_PATH}|(?<=(?i:www)\.))").search),
]


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    return unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")


def without_html(text: str) -> str:
    """Replace each entity by its character, and each common tag by a space.

    Examples
    --------
    >>> without_html("Caf&eacute;<br />R&amp;amp;D, if x<b and y>c")
    'Café R&D, if x<b and y>c'
    """
    if "&" in text and ";" in (text := text.replace("&amp;", "&")):
        text = _ENTITY.sub(_character, text)
    return _TAG.sub(" ", text) if "<" in text else text


def _in_place_of(address: re.Match[str]) -> str:
    return address["name"] or " "


def without_addresses(text: str, kept: Sequence[str] = ()) -> str:
    """Replace web and email addresses by spaces, unless they hold one of `kept`, in lower case.

    Examples
    --------
    >>> without_addresses("Amazon.com sells https://t.co/x1 at bit.ly/y2 or example.org").split()
    ['Amazon', 'sells', 'at', 'or']
    """
    if "/" in text and not kept:
        text = _PLAIN_LINK.sub(" ", text)
    for character, find_sign in _SIGNS:
        if character not in text or not (sign := find_sign(text)):
            continue
        parts, end = [], 0
        while sign:
            start = max(end, text.rfind(" ", end, sign.start()))
            parts.append(text[end:start])
            if (end := text.find(" ", sign.end())) < 0:
                end = len(text)
            word = text[start:end]
            is_kept = kept and any(phrase in word.lower() for phrase in kept)
            parts.append(word if is_kept else _ADDRESS.sub(_in_place_of, word))
            sign = find_sign(text, end)
        text = "".join(parts) + text[end:]
    return text
