"""The classes that a saved fit may name. No two of them have the same name in a file."""

import dataclasses
from collections.abc import Collection

from latentzoo.data import notices


class UnknownClass(Exception):
    """A file names a class that has not been defined, or that could be one of several."""


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "latentzoo"


def _full_name(kind: type) -> str:
    module = "__main__" if kind.__module__ == "__mp_main__" else kind.__module__  # if spawned
    return f"{module}:{kind.__qualname__}"


def saved_name(kind: type) -> str:
    """Return a class's name in a file: ``module:name`` for a user's, and for ours a bare name.

    Ours can therefore move between modules. One that shares its name sets ``saved_as`` to another.
    """
    return vars(kind).get("saved_as", kind.__name__) if _is_ours(kind) else _full_name(kind)


def _has_options(kind: type, options: Collection[str]) -> bool:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {field.name for field in fields} == set(options)


class Registry(dict[str, type]):
    """Classes by their `saved_name`."""

    def add(self, kind: type) -> None:
        """Add a class. It replaces only an earlier definition of itself, as in a notebook."""
        name = saved_name(kind)
        if _full_name(other := self.get(name, kind)) != _full_name(kind):
            raise TypeError(
                f"{_full_name(kind)} and {_full_name(other)} would both be saved as {name!r}; "
                "give the new class another name in its attribute saved_as"
            )
        self[name] = kind

    def find(self, name: str, options: Collection[str]) -> type:
        """Return the class that a file means by this name and these options.

        A user's class is also found by its bare name, if just one fits. Format 1 recorded no more
        than that, and a class may since have moved, as from a script to a module.
        """
        named = self.get(name)
        if named is not None and (":" in name or _has_options(named, options)):
            return named
        module, _, qualified = name.rpartition(":")
        bare = qualified.rpartition(".")[2]
        namesakes = [kind for kind in self.values() if kind.__name__ == bare and not _is_ours(kind)]
        found = [kind for kind in namesakes if _has_options(kind, options)]
        if not found and named is not None:
            return named  # ours, with more options than it had then
        found = found or namesakes
        if not found:
            raise UnknownClass(f"it needs the class {name!r}; import the module that defines it")
        if len(found) > 1:
            listed = " or ".join(map(_full_name, found))
            raise UnknownClass(f"its class {name!r} could be {listed}; import only the right one")
        if module not in ("", "__main__"):
            message = f"the class {name!r} is not defined, so {_full_name(found[0])} is used for it"
            notices.warn(message)
        return found[0]
