"""What an export lacks, and which of its cases were created or closed by a bulk operation."""
