"""What a window is compared with: the baseline, moved by the day, the week and `accept`."""
