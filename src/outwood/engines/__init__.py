"""Engines run the stages. They differ only in how rows reach them."""
