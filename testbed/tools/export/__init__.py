"""`python -m testbed export`: a trained agent alone, or a whole run in one small file."""
