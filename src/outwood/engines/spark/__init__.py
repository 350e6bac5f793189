"""The Spark engine. Executors run the same stages as the local engine does."""
