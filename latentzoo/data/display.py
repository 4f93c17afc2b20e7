"""How data, models, fits and reports come to be shown in a notebook."""


class Displayed:
    """Gives a class the notebook display that `latentzoo.plots.reprs` holds for it."""

    def _repr_html_(self) -> str:
        from latentzoo.plots.reprs import to_html

        return to_html(self)
