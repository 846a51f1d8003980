"""Doing what a message says."""

import re
import shlex


def advised(message):
    """The flags of a message's last advice, other than to turn the check off. Of choices, the first."""
    message = message.partition(". If they are right")[0].strip()
    return shlex.split(re.split(r" or |, whichever", message.rpartition("pass ")[2])[0])
