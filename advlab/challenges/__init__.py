"""The challenges, and how a try is scored."""
