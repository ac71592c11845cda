"""The long-run weight of each sender in each receiver."""
