"""The page that ``sociallearn app`` serves."""
