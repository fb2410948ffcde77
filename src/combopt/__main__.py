from combopt.cli import main

main()
