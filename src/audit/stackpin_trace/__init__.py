"""Follows what importing a set of packages would load. It parses their code, and runs none of it.

It follows only what is certain to run, so that a fault which it reports is a real one.
"""
