"""Plain-language assessments of a ranking."""
