from partdiff.cli import main

main()
