"""Events become behaviours, each with named features and a history."""
