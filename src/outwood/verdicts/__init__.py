"""An analyst's verdicts on findings, which teach the ranking."""

from outwood.verdicts.recording import record_verdict

__all__ = ["record_verdict"]
