"""Reproduces the tables and figures of published papers, with one module for each paper."""
