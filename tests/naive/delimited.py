"""The rules for splitting CSV, one character at a time."""


def split_records(text):
    """Rows of cells, with None for an empty cell that is not quoted. Each line has its line end."""
    rows, row, place = [], [], 0
    while place < len(text):
        while text[place] == " ":
            place += 1
        cell, place = _quoted_cell(text, place) or _plain_cell(text, place)
        row.append(cell)
        if text[place] == "\n":
            rows.append(row)
            row = []
        place += 1
    return rows


def _quoted_cell(text, place):
    """The cell and the place of the comma or line feed after it, or None if it is not quoted."""
    if text[place] != '"':
        return None
    cell, place = "", place + 1
    while place < len(text) and (text[place] != '"' or text.startswith('""', place)):
        cell += text[place]
        place += 2 if text[place] == '"' else 1
    rest = text[place + 1 :].lstrip(" ")
    if not rest.startswith((",", "\n", "\r\n")):
        return None
    return cell, len(text) - len(rest.removeprefix("\r"))


def _plain_cell(text, start):
    end = start
    while text[end] not in ",\n":
        end += 1
    return text[start:end].removesuffix("\r") or None, end
