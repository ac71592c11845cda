"""What every layer needs: types, errors, seeds, threads, compilation, limits and safe output."""
