from outwood.cli.main import main

main()
