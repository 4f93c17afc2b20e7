"""Find installed fonts for the characters that matplotlib's own font lacks."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

from latentzoo.data import notices

# One Han character is drawn differently in each region, and a font's name says which it follows.
_REGIONS = {"HANGUL": "KR|Malgun|Nanum", "HIRAGANA": "JP|Hiragino", "KATAKANA": "JP|Hiragino"}
_CHINESE = "SC|PingFang|YaHei"
_ADVICE = (
    "Install a font that has them, and plot again. For Korean, Chinese and Japanese, that is "
    "`sudo apt install fonts-noto-cjk` on Debian and Ubuntu, or Noto Sans CJK from "
    "https://github.com/notofonts/noto-cjk"
)


def _covered(path: str, characters: set[str]) -> set[str]:
    font = FT2Font(path)
    return {one for one in characters if font.get_char_index(ord(one))}


def _fallbacks(missing: set[str]) -> tuple[list[str], set[str]]:
    """Return few families that have these characters between them, and those that none has."""
    scripts = {unicodedata.name(one, "").split(" ")[0] for one in missing}
    region = next((names for script, names in _REGIONS.items() if script in scripts), _CHINESE)
    paths = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        # A "last resort" font claims every character, and draws boxes.
        if not re.search("last ?resort", font.name, re.IGNORECASE) and Path(font.fname).exists()
    }
    by_path = {path: _covered(path, missing) for path in set(paths.values())}

    def merit(name: str) -> tuple[int, bool, bool]:
        plain = not re.search("Serif|Mono", name)
        return len(by_path[paths[name]] & missing), plain, bool(re.search(region, name))

    found = []
    while merit(best := max(sorted(paths), key=merit))[0]:
        found.append(best)
        missing = missing - by_path[paths[best]]
    return found, missing


def _add_new_fonts() -> None:
    """Matplotlib lists the system's fonts only once, on its first run."""
    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in set(font_manager.findSystemFonts()) - known:
        with contextlib.suppress(OSError, RuntimeError):  # not a font that matplotlib can draw
            font_manager.fontManager.addfont(path)


def families_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the user's font families and then any that the texts need, and what none can draw."""
    characters = {one for text in texts for one in text if one.isprintable()}
    missing = characters - _covered(
        font_manager.findfont(font_manager.FontProperties()), characters
    )
    found, left = _fallbacks(missing) if missing else ([], missing)
    if left:
        _add_new_fonts()
        found, left = _fallbacks(missing)
    if left:
        examples = " ".join(sorted(left)[:5])
        notices.warn(
            f"no installed font can draw {len(left):,} characters, such as {examples}. {_ADVICE}"
        )
    return [*rcParams["font.family"], *found], left
