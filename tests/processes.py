"""Stopping a process as a user does, on any system."""

import signal
import subprocess
import sys

# For Popen. On Windows only Ctrl-Break can be sent to one process, and only if that leads a group.
STOPPABLE = {"creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)}


def interrupt(process):
    process.send_signal(signal.CTRL_BREAK_EVENT if sys.platform == "win32" else signal.SIGINT)


def terminate(process):
    """So that it can tidy up, which `Popen.terminate` does not allow on Windows."""
    process.send_signal(signal.CTRL_BREAK_EVENT if sys.platform == "win32" else signal.SIGTERM)
