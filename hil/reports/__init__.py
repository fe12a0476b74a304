"""Results for people and for CI: pages, charts, terminal text and comparisons."""
