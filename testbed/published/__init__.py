"""The papers' scores and curves, with how each was made. README.md credits the figures."""
