from tfshapecheck import cli

cli.run()
