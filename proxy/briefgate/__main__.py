from briefgate.cli import main

main(prog_name="briefgate")
