"""The parts of `check_models.py`."""
