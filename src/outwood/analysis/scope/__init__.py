"""From something known to be bad to all that it reached: machines, accounts and indicators, and the links between."""
