"""Forecasting what is left of a campaign, from its tasks and from the trials that its run already holds."""
