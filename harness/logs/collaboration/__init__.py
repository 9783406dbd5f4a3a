"""Collaborative logs, and their mapping to OCEL 2.0 after Calegari, Delgado, Peña and Rubio."""
