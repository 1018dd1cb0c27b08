"""Reading files as people save them: text, TOML, JSON and CSV."""
