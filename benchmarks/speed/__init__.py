"""Dyad's speed beside its peers. `parts.py` lists what is measured."""
