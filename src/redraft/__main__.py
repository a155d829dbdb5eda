from redraft.cli import main

main(prog_name="redraft")
