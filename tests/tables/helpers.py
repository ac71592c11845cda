import io

import openpyxl


def edges(graph):
    """A graph's entries as {(u, v): weight}, in which u influences v."""
    entries = graph.adjacency.tocoo()
    return {(graph.nodes[u], graph.nodes[v]): w for u, v, w in zip(entries.row, entries.col, entries.data, strict=True)}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
