"""Records in, figures out. Pure: no model is called."""
