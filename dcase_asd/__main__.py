from dcase_asd.cli.app import main

main()
