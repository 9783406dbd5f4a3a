"""Tree ensembles: gradient boosting, random forests and their survival variants."""
