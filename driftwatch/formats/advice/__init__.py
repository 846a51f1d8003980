"""The flags that would read a file. Each set is tried on a sample, so that it works when followed."""
