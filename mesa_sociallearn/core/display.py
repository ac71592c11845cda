"""How models and results show themselves in a notebook."""

import html
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 20


def as_html(text: str, *tables: "pd.DataFrame") -> str:
    """Return a paragraph and tables, in which users' labels stay text."""
    # Without the class, a notebook would set whatever stands between two dollar signs as mathematics.
    shown = "".join(table.to_html(max_rows=MOST_ROWS, na_rep="") for table in tables if len(table))
    paragraph = f'<p style="white-space: pre-line">{html.escape(text)}</p>'
    return f'<div class="tex2jax_ignore mathjax_ignore">{paragraph}{shown}</div>'
