"""The loop and the seams that features plug into."""
