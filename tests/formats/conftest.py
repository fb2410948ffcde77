import math

import pytest

from combopt.formats import Numbers, as_table, read_table, text


@pytest.fixture(scope="session")
def contents():
    """A table's values by column, as plain lists with None for a missing value."""

    def values(column):
        if isinstance(column, Numbers):
            return [None if math.isnan(value) else value for value in column.values.tolist()]
        return [column.levels[code] if code >= 0 else None for code in column.codes]

    def contents(data):
        table = as_table(data)
        return {name: values(table.column(name)) for name in table.names}

    return contents


@pytest.fixture(scope="module", params=["small", "large"])
def read(request, tmp_path_factory):
    """Read text as a file, once with each of the two parsers."""
    folder = tmp_path_factory.mktemp("files")

    def read(content, name="table.txt", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(folder / name, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "LARGE_FILE_BYTES", 0 if request.param == "large" else math.inf)
        yield read
