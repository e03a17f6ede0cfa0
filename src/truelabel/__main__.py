"""Run the command as ``python -m truelabel``."""

from truelabel.cli import main

if __name__ == "__main__":
    main()
