"""`python -m plyscope`."""

from plyscope.cli.main import run

if __name__ == "__main__":
    run()
