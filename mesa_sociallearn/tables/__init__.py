"""The one reader of delimited text and spreadsheets."""
