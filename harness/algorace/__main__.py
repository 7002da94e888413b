from algorace.cli import main

main(prog_name="algorace")
