"""What a hunt gives back: the finding record, and its stand-ins for names."""
