"""Tests on a real HDFS and a real Spark. Being a package keeps this conftest apart from the one above."""
