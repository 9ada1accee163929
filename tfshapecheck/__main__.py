from tfshapecheck.commands import cli

cli.start()
