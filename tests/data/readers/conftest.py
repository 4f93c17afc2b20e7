import io

import openpyxl
import pytest


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Save text or bytes under a name, and return the path."""
    folder = tmp_path_factory.mktemp("files")

    def write(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return write


@pytest.fixture(scope="session")
def workbook():
    """Return the bytes of a workbook. Each sheet is a list of rows, or a dict of cells."""

    def workbook(**sheets):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                if isinstance(rows, dict):
                    sheet[row] = rows[row]
                else:
                    sheet.append(row)
        book.save(file)
        return file.getvalue()

    return workbook
