from nextgram.cli.main import main

main()
