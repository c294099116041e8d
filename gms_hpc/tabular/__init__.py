"""Files and DataFrames into a validated `Dataset`: reading, inferring the roles of columns, and validation."""
