import pytest

nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])


@pytest.mark.slow
def test_a_figure_shows_once_whether_or_not_pyplot_is_in_use():
    cells = {
        "import latentzoo as lz; fit = lz.MarkovChain().fit([0, 1, 1, 0]); fit": ["text/html"],
        "fit.plot_transitions()": ["image/png"],
        "figure = fit.plot_transitions()": [],
        "from matplotlib import pyplot; pyplot.close(pyplot.figure())": [],
        "figure": ["image/png"],
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, kernel_name="python3")
    for cell, expected in zip(notebook.cells, cells.values(), strict=True):
        kinds = [kind for output in cell.outputs for kind in output.get("data", ())]
        assert [kind for kind in kinds if kind != "text/plain"] == expected
