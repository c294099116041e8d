"""Summaries, figures and the report. They read only the result file, and never run a study's code."""
