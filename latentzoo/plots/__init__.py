"""Figures, notebook displays and the HTML report. Importing this package loads no matplotlib."""
