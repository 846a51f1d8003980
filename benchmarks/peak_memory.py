"""The most memory that a process has held."""

from pathlib import Path


def peak_megabytes(pid: int) -> float:
    """From /proc, since getrusage would count the memory of the process that forked it."""
    status = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()
    return int(status[0]) * 1024 / 1e6 if status else 0.0
