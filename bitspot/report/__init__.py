"""Results as text, JSON, CSV and self-contained HTML pages."""
