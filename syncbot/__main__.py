from syncbot.cli.main import main

main()
