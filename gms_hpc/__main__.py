from gms_hpc.cli import run_program

run_program()
