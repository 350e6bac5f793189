"""The live engine: follows logs, and judges a sliding window of them as a hunt would."""
