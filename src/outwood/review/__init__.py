"""One hunt as pages on this machine: its report, a profile of each party, verdicts, and exports."""
