"""Write api.md from the docstrings: ``python docs/build_api.py``."""

import functools
import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import latentzoo as lz
from latentzoo.inference.results.fit import Fit

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {"Data": "data", "Models": "models", "Engines": "inference", "Checks": "validation"}
# A model's other methods are the protocols of "Adding a model".
MODEL_VERBS = {"fit", "simulate", "with_params", "to_numpyro", "to_pymc", "plate_diagram"}


def _call(name: str, value: Any) -> str:
    if isinstance(value, property | functools.cached_property) or (
        inspect.isclass(value) and issubclass(value, Fit)
    ):
        return name
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(value).parameters.values()
        if one.name != "self" and not one.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def _entry(name: str, value: Any) -> str:
    """Return the call and the docstring, without its examples."""
    text = inspect.cleandoc(value.__doc__).partition("\n\nExamples\n")[0]
    summary, _, rest = text.partition("\n\n")
    details = f"\n```text\n{rest}\n```\n" if rest else ""
    return f"**`{_call(name, value)}`**: {summary}\n{details}"


def _members(kind: type, seen: set[Any]) -> Iterator[str]:
    """Yield the public members that no earlier entry has shown, and then say where those are."""
    is_model, shown = issubclass(kind, lz.Model), []
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        value = getattr(kind, name, None)
        is_member = callable(value) or isinstance(value, property | functools.cached_property)
        is_own = owner.__module__.startswith("latentzoo") and not inspect.isclass(value)
        is_public = name in MODEL_VERBS if is_model else not name.startswith("_")
        if not (is_member and is_own and is_public and value.__doc__):
            continue
        if (owner, name) in seen:
            shown.append(f"`{name}`")
        else:
            seen.add((owner, name))
            yield _entry(f".{name}", value)
    if shown:
        yield f"As above: {', '.join(shown)}.\n"


def build() -> str:
    """Return the page."""
    sections = {
        title: {name: getattr(package, name) for name in package.__all__}
        for title, module in SECTIONS.items()
        if (package := import_module(f"latentzoo.{module}"))
    }
    fits = [Fit, *(getattr(value, "fit_type", Fit) for value in sections["Models"].values())]
    sections["Fits"] = {
        kind.__name__: kind for kind in sorted([*fits, lz.ShardedFit], key=lambda x: len(x.__mro__))
    }
    parts, seen = ["# API reference\n\nBuilt from the docstrings by `docs/build_api.py`.\n"], set()
    for title, names in sections.items():
        parts.append(f"## {title}\n")
        for name, value in names.items():
            if title == "Fits" or value not in sections["Fits"].values():
                parts += [f"### {name}\n", _entry(name, value)]
                has_verbs = (
                    inspect.isclass(value)
                    and title != "Engines"
                    and (title != "Models" or issubclass(value, lz.Model))
                )
                parts += _members(value, seen) if has_verbs else ()
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(build(), "utf-8")
