"""The networks of Calegari, Delgado, Peña and Rubio, which `architecture=calegari` selects."""
