"""The file to hand to spark-submit, followed by Outwood's own arguments."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts a script's folder first on its path, where this package's modules would hide others.
    sys.path = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    from outwood.cli.main import main

    main()
