"""Run the command line from a clone; with no arguments, run the paper's example."""

from mesa_sociallearn.cli import main

if __name__ == "__main__":
    main()
