"""`python -m nextgram`."""

from nextgram.cli.main import main

main()
