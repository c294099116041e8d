"""One task in, its arrays out. Read `simulator`, then `execution_plan`, `scorer` and `accumulator`."""
