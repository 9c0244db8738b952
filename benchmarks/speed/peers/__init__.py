"""Programs that run in the peers' own Python environment, which `install.py` makes."""
