from backtrail.cli.main import run

run()
