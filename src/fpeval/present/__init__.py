"""Stage 6: results as terminal tables, Markdown, CSV, plots and the HTML report."""
