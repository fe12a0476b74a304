"""What a run leaves behind: record, summary, files and report."""
