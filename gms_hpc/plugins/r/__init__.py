"""Plug-ins in R, which run in one R subprocess of each rank."""
