"""The state of runs, and the stages that step it."""
